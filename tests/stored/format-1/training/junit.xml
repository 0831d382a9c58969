<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:59:23" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="cpu.bert_convergence" name="model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=8 max_predictions=3 threads=2 replicas=1 grad_accumulation=1 steps=20 seed=3" time="0.902">
      <properties>
        <property name="throughput" value="703.5330491714283" />
        <property name="latency_mean" value="11.371178666619624" />
        <property name="latency_p50" value="11.294749000626325" />
        <property name="latency_p75" value="11.467703499874915" />
        <property name="latency_p90" value="11.639676599406812" />
        <property name="latency_p95" value="11.82988199952888" />
        <property name="latency_p99" value="12.152727599768696" />
        <property name="latency_cold" value="21.537234999414068" />
        <property name="load_time" value="0.16164957399996638" />
        <property name="token_throughput" value="11256.528786742852" />
        <property name="flops" value="10.858678033304212" />
        <property name="loss" value="6.1342573165893555" />
        <property name="mlm_loss" value="5.543275833129883" />
        <property name="mlm_accuracy" value="0.0625" />
        <property name="nsp_loss" value="0.5909817218780518" />
        <property name="nsp_accuracy" value="0.75" />
        <property name="learning_rate" value="0.0" />
        <property name="loss_scale" value="1.0" />
        <property name="skipped_steps" value="0.0" />
        <property name="peak_memory" value="83.74609375" />
      </properties>
      <failure type="fail" message="mlm_accuracy: goes from 0 to 0.0625, which is no rise beyond its noise; mlm_accuracy: mean of the last 10: 0.18125 &lt; 0.85 (must be above)">mlm_accuracy: goes from 0 to 0.0625, which is no rise beyond its noise; mlm_accuracy: mean of the last 10: 0.18125 &lt; 0.85 (must be above)</failure>
      <system-out>throughput: 704 samples/s
latency_mean: 11.4 ms
latency_p50: 11.3 ms
latency_p75: 11.5 ms
latency_p90: 11.6 ms
latency_p95: 11.8 ms
latency_p99: 12.2 ms
latency_cold: 21.5 ms
load_time: 0.162 s
token_throughput: 11,257 tokens/s
flops: 10.9 GFLOP/s
loss: 6.13
mlm_loss: 5.54
mlm_accuracy: 0.0625
nsp_loss: 0.591
nsp_accuracy: 0.750
learning_rate: 0
loss_scale: 1
skipped_steps: 0
peak_memory: 83.7 MiB
pass: loss: falls from 6.921 to 6.08
fail: mlm_accuracy: goes from 0 to 0.0625, which is no rise beyond its noise
fail: mlm_accuracy: mean of the last 10: 0.18125 &lt; 0.85 (must be above)
note: 2 of 3 predictions are real; the rest pad
note: too few calls for p90 and above</system-out>
    </testcase>
  </testsuite>
</testsuites>
