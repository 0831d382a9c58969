<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:59:14" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1" time="0.777">
      <properties>
        <property name="throughput" value="1699.3211038338823" />
        <property name="latency_mean" value="0.5884703001356684" />
        <property name="latency_p50" value="0.5687115008186083" />
        <property name="latency_p75" value="0.598664999643006" />
        <property name="latency_p90" value="0.666374599950359" />
        <property name="latency_p95" value="0.8071958000527957" />
        <property name="latency_p99" value="0.919852760134745" />
        <property name="latency_cold" value="1.197594999212015" />
        <property name="load_time" value="0.02102805999948032" />
        <property name="peak_memory" value="67.953125" />
      </properties>
      <system-out>throughput: 1,699 samples/s
latency_mean: 0.588 ms
latency_p50: 0.569 ms
latency_p75: 0.599 ms
latency_p90: 0.666 ms
latency_p95: 0.807 ms
latency_p99: 0.920 ms
latency_cold: 1.20 ms
load_time: 0.0210 s
peak_memory: 68.0 MiB
note: too few calls for p75 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=int8 seq_len=16 batch_size=1 threads=2 replicas=1" time="0.717">
      <properties>
        <property name="throughput" value="1807.251234443338" />
        <property name="latency_mean" value="0.5533264999030507" />
        <property name="latency_p50" value="0.5257464995338523" />
        <property name="latency_p75" value="0.6385822498486959" />
        <property name="latency_p90" value="0.6957926001632586" />
        <property name="latency_p95" value="0.7881623002504057" />
        <property name="latency_p99" value="0.8620580603201233" />
        <property name="latency_cold" value="1.6273919991363073" />
        <property name="load_time" value="0.0313561570001184" />
        <property name="output_error" value="0.008785467493638257" />
        <property name="peak_memory" value="67.67578125" />
      </properties>
      <system-out>throughput: 1,807 samples/s
latency_mean: 0.553 ms
latency_p50: 0.526 ms
latency_p75: 0.639 ms
latency_p90: 0.696 ms
latency_p95: 0.788 ms
latency_p99: 0.862 ms
latency_cold: 1.63 ms
load_time: 0.0314 s
output_error: 0.00879
peak_memory: 67.7 MiB
pass: output_error: 0.0087855 &lt; 0.5 (must be below)
note: too few calls for p75 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=4 threads=2 replicas=1" time="0.640">
      <properties>
        <property name="throughput" value="4432.09220353746" />
        <property name="latency_mean" value="0.9025082999869483" />
        <property name="latency_p50" value="0.8309580002787698" />
        <property name="latency_p75" value="0.8846839998568612" />
        <property name="latency_p90" value="1.0734959999354032" />
        <property name="latency_p95" value="1.2632250001388456" />
        <property name="latency_p99" value="1.4150082003015996" />
        <property name="latency_cold" value="1.906734999465698" />
        <property name="load_time" value="0.023561121000057028" />
        <property name="peak_memory" value="67.98828125" />
      </properties>
      <system-out>throughput: 4,432 samples/s
latency_mean: 0.903 ms
latency_p50: 0.831 ms
latency_p75: 0.885 ms
latency_p90: 1.07 ms
latency_p95: 1.26 ms
latency_p99: 1.42 ms
latency_cold: 1.91 ms
load_time: 0.0236 s
peak_memory: 68.0 MiB
note: too few calls for p75 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=int8 seq_len=16 batch_size=4 threads=2 replicas=1" time="0.729">
      <properties>
        <property name="throughput" value="3592.1282095460792" />
        <property name="latency_mean" value="1.1135460002151376" />
        <property name="latency_p50" value="1.0634140003276116" />
        <property name="latency_p75" value="1.1135227500744804" />
        <property name="latency_p90" value="1.1789847004365583" />
        <property name="latency_p95" value="1.3629928503632982" />
        <property name="latency_p99" value="1.51019937030469" />
        <property name="latency_cold" value="2.277229999890551" />
        <property name="load_time" value="0.03113483300057851" />
        <property name="output_error" value="0.008785467493638257" />
        <property name="peak_memory" value="67.875" />
      </properties>
      <system-out>throughput: 3,592 samples/s
latency_mean: 1.11 ms
latency_p50: 1.06 ms
latency_p75: 1.11 ms
latency_p90: 1.18 ms
latency_p95: 1.36 ms
latency_p99: 1.51 ms
latency_cold: 2.28 ms
load_time: 0.0311 s
output_error: 0.00879
peak_memory: 67.9 MiB
pass: output_error: 0.0087855 &lt; 0.5 (must be below)
note: too few calls for p75 and above</system-out>
    </testcase>
  </testsuite>
</testsuites>
