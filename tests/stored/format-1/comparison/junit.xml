<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:59:26" tests="3" failures="1" errors="0" skipped="0">
    <testcase classname="cpu.bert_infer" name="side=baseline model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1 model.layers=3" time="2.581">
      <properties>
        <property name="throughput" value="1946.5302478899673" />
        <property name="latency_mean" value="0.5137465389239045" />
        <property name="latency_p50" value="0.386148833513289" />
        <property name="latency_p75" value="0.4336840834184841" />
        <property name="latency_p90" value="0.5211061670100511" />
        <property name="latency_p95" value="0.6446420499742089" />
        <property name="latency_p99" value="3.4809573963805938" />
        <property name="peak_memory" value="67.89973958333333" />
      </properties>
      <system-out>throughput: 1,947 samples/s
latency_mean: 0.514 ms
latency_p50: 0.386 ms
latency_p75: 0.434 ms
latency_p90: 0.521 ms
latency_p95: 0.645 ms
latency_p99: 3.48 ms
peak_memory: 67.9 MiB
note: too few calls for p95 and above
note: too few calls for p99</system-out>
    </testcase>
    <testcase classname="cpu.bert_infer" name="side=candidate model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1 model.layers=12" time="2.631">
      <properties>
        <property name="throughput" value="591.453193250364" />
        <property name="latency_mean" value="1.6997634432886741" />
        <property name="latency_p50" value="1.6667556669744954" />
        <property name="latency_p75" value="1.8931970837456902" />
        <property name="latency_p90" value="2.043179466879034" />
        <property name="latency_p95" value="2.1322223668448714" />
        <property name="latency_p99" value="2.2041138067561405" />
        <property name="peak_memory" value="72.76692708333333" />
      </properties>
      <system-out>throughput: 591 samples/s
latency_mean: 1.70 ms
latency_p50: 1.67 ms
latency_p75: 1.89 ms
latency_p90: 2.04 ms
latency_p95: 2.13 ms
latency_p99: 2.20 ms
peak_memory: 72.8 MiB
note: too few calls for p90 and above</system-out>
    </testcase>
    <testcase classname="compare" name="hardware=cpu model=bert_tiny workload=bert_infer launcher=ort_session precision=fp32 seq_len=16 batch_size=1 threads=2 replicas=1 model.layers=3 → model.layers=12">
      <failure message="The candidate's throughput is 0.231 times the baseline's (0.207 to 0.257, 3 pairs), so it is worse than the 2% tolerance allows: fail." />
      <system-out>The candidate's throughput is 0.231 times the baseline's (0.207 to 0.257, 3 pairs), so it is worse than the 2% tolerance allows: fail.
note: outputs differ on the same inputs, by 0.13 (relative L2 error)
MatMul: +1.062 ms
Add: +0.715 ms
Transpose: +0.386 ms
LayerNormalization: +0.323 ms
Reshape: +0.290 ms</system-out>
    </testcase>
  </testsuite>
</testsuites>
