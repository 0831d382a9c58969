<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:13:06" tests="3" failures="1" errors="0" skipped="0">
    <testcase classname="cpu.bert_infer" name="side=baseline model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1 model.layers=3" time="2.178">
      <properties>
        <property name="throughput" value="3489.4470798862076" />
        <property name="latency_mean" value="0.28847436557642486" />
        <property name="latency_p50" value="0.2697728333108292" />
        <property name="latency_p75" value="0.3091830833075922" />
        <property name="latency_p90" value="0.37796563348517037" />
        <property name="latency_p95" value="0.4206396000881796" />
        <property name="latency_p99" value="0.5194666198940467" />
        <property name="peak_memory" value="67.8359375" />
      </properties>
      <system-out>throughput: 3,489 samples/s
latency_mean: 0.288 ms
latency_p50: 0.270 ms
latency_p75: 0.309 ms
latency_p90: 0.378 ms
latency_p95: 0.421 ms
latency_p99: 0.519 ms
peak_memory: 67.8 MiB
note: too few calls for p99
note: too few calls for p95 and above</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="side=candidate model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1 model.layers=12" time="2.202">
      <properties>
        <property name="throughput" value="847.1419745030172" />
        <property name="latency_mean" value="1.1962392984384806" />
        <property name="latency_p50" value="1.181525666500723" />
        <property name="latency_p75" value="1.2995609168153048" />
        <property name="latency_p90" value="1.3761773000017758" />
        <property name="latency_p95" value="1.5331286833922302" />
        <property name="latency_p99" value="1.7339449366651631" />
        <property name="peak_memory" value="72.52994791666667" />
      </properties>
      <system-out>throughput: 847 samples/s
latency_mean: 1.20 ms
latency_p50: 1.18 ms
latency_p75: 1.30 ms
latency_p90: 1.38 ms
latency_p95: 1.53 ms
latency_p99: 1.73 ms
peak_memory: 72.5 MiB
note: too few calls for p90 and above</system-out>
    </testcase>
    <testcase classname="compare" name="hardware=cpu model=bert_tiny workload=bert_infer launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1 model.layers=3 against model.layers=12">
      <failure message="The candidate's throughput is 0.223 times the baseline's (0.181 to 0.274, 3 pairs), so it is worse than the 2% tolerance allows: fail." />
      <system-out>The candidate's throughput is 0.223 times the baseline's (0.181 to 0.274, 3 pairs), so it is worse than the 2% tolerance allows: fail.
note: outputs differ on the same inputs, by 0.13 (relative L2 error)
MatMul: +0.830 ms
Add: +0.640 ms
Transpose: +0.319 ms
Reshape: +0.278 ms
LayerNormalization: +0.242 ms</system-out>
    </testcase>
  </testsuite>
</testsuites>
