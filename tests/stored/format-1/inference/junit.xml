<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:12:56" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1" time="0.643">
      <properties>
        <property name="throughput" value="2672.4848441636054" />
        <property name="latency_mean" value="0.37418360002448026" />
        <property name="latency_p50" value="0.33283400011896447" />
        <property name="latency_p75" value="0.3492602501182773" />
        <property name="latency_p90" value="0.4755750000185799" />
        <property name="latency_p95" value="0.5982180000046355" />
        <property name="latency_p99" value="0.69633239999348" />
        <property name="latency_cold" value="0.8735780002098181" />
        <property name="load_time" value="0.01562558000023273" />
        <property name="peak_memory" value="67.9453125" />
      </properties>
      <system-out>throughput: 2,672 samples/s
latency_mean: 0.374 ms
latency_p50: 0.333 ms
latency_p75: 0.349 ms
latency_p90: 0.476 ms
latency_p95: 0.598 ms
latency_p99: 0.696 ms
latency_cold: 0.874 ms
load_time: 0.0156 s
peak_memory: 67.9 MiB
note: too few calls for p75 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=int8 seq_len=16 batch_size=1 threads=2 replicas=1" time="0.602">
      <properties>
        <property name="throughput" value="2644.7337138368384" />
        <property name="latency_mean" value="0.378109899975243" />
        <property name="latency_p50" value="0.3496405001897074" />
        <property name="latency_p75" value="0.38380425007744634" />
        <property name="latency_p90" value="0.4348942996784899" />
        <property name="latency_p95" value="0.540929149724434" />
        <property name="latency_p99" value="0.6257570297611892" />
        <property name="latency_cold" value="1.0138910001842305" />
        <property name="load_time" value="0.01929276699956972" />
        <property name="output_error" value="0.008785467493638257" />
        <property name="peak_memory" value="67.6328125" />
      </properties>
      <system-out>throughput: 2,645 samples/s
latency_mean: 0.378 ms
latency_p50: 0.350 ms
latency_p75: 0.384 ms
latency_p90: 0.435 ms
latency_p95: 0.541 ms
latency_p99: 0.626 ms
latency_cold: 1.01 ms
load_time: 0.0193 s
output_error: 0.00879
peak_memory: 67.6 MiB
pass: output_error: 0.0087855 &lt; 0.5 (must be below)
note: too few calls for p75 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=4 threads=2 replicas=1" time="0.692">
      <properties>
        <property name="throughput" value="5064.541247089357" />
        <property name="latency_mean" value="0.7898050000676449" />
        <property name="latency_p50" value="0.7395215000087774" />
        <property name="latency_p75" value="0.7799500001510751" />
        <property name="latency_p90" value="0.9057196000867407" />
        <property name="latency_p95" value="1.0007623001456523" />
        <property name="latency_p99" value="1.0767964601927815" />
        <property name="latency_cold" value="1.540969999950903" />
        <property name="load_time" value="0.016985590000331285" />
        <property name="peak_memory" value="68.00390625" />
      </properties>
      <system-out>throughput: 5,065 samples/s
latency_mean: 0.790 ms
latency_p50: 0.740 ms
latency_p75: 0.780 ms
latency_p90: 0.906 ms
latency_p95: 1.00 ms
latency_p99: 1.08 ms
latency_cold: 1.54 ms
load_time: 0.0170 s
peak_memory: 68.0 MiB
note: too few calls for p75 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="model=bert_tiny launcher=ort_session precision=int8 seq_len=16 batch_size=4 threads=2 replicas=1" time="0.714">
      <properties>
        <property name="throughput" value="5315.600490578253" />
        <property name="latency_mean" value="0.7525019999320648" />
        <property name="latency_p50" value="0.7107424999048817" />
        <property name="latency_p75" value="0.7443937497555453" />
        <property name="latency_p90" value="0.8026894999602519" />
        <property name="latency_p95" value="0.9835917499913193" />
        <property name="latency_p99" value="1.1283135500161734" />
        <property name="latency_cold" value="1.6487220000271918" />
        <property name="load_time" value="0.02911090699990382" />
        <property name="output_error" value="0.008785467493638257" />
        <property name="peak_memory" value="67.92578125" />
      </properties>
      <system-out>throughput: 5,316 samples/s
latency_mean: 0.753 ms
latency_p50: 0.711 ms
latency_p75: 0.744 ms
latency_p90: 0.803 ms
latency_p95: 0.984 ms
latency_p99: 1.13 ms
latency_cold: 1.65 ms
load_time: 0.0291 s
output_error: 0.00879
peak_memory: 67.9 MiB
pass: output_error: 0.0087855 &lt; 0.5 (must be below)
note: too few calls for p75 and above</system-out>
    </testcase>
  </testsuite>
</testsuites>
