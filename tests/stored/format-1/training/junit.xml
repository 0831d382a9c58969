<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:13:03" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="cpu.bert_convergence" name="model=bert_tiny launcher=ort_session precision=fp32 seq_len=16 batch_size=8 max_predictions=3 threads=2 replicas=1 grad_accumulation=1 steps=20 seed=3" time="0.978">
      <properties>
        <property name="throughput" value="756.5748625249714" />
        <property name="latency_mean" value="10.573970133373223" />
        <property name="latency_p50" value="10.554481000326632" />
        <property name="latency_p75" value="10.666576499943403" />
        <property name="latency_p90" value="10.851343400099722" />
        <property name="latency_p95" value="11.017187200150147" />
        <property name="latency_p99" value="11.179684639855623" />
        <property name="latency_cold" value="31.62502100030906" />
        <property name="load_time" value="0.1833604949997607" />
        <property name="token_throughput" value="12105.197800399543" />
        <property name="flops" value="11.677351689342222" />
        <property name="loss" value="6.1342573165893555" />
        <property name="mlm_loss" value="5.543275833129883" />
        <property name="mlm_accuracy" value="0.0625" />
        <property name="nsp_loss" value="0.5909817218780518" />
        <property name="nsp_accuracy" value="0.75" />
        <property name="learning_rate" value="0.0" />
        <property name="loss_scale" value="1.0" />
        <property name="skipped_steps" value="0.0" />
        <property name="peak_memory" value="83.79296875" />
      </properties>
      <failure type="fail" message="mlm_accuracy: goes from 0 to 0.0625, which is no rise beyond its noise; mlm_accuracy: mean of the last 10: 0.18125 &lt; 0.85 (must be above)">mlm_accuracy: goes from 0 to 0.0625, which is no rise beyond its noise; mlm_accuracy: mean of the last 10: 0.18125 &lt; 0.85 (must be above)</failure>
      <system-out>throughput: 757 samples/s
latency_mean: 10.6 ms
latency_p50: 10.6 ms
latency_p75: 10.7 ms
latency_p90: 10.9 ms
latency_p95: 11.0 ms
latency_p99: 11.2 ms
latency_cold: 31.6 ms
load_time: 0.183 s
token_throughput: 12,105 tokens/s
flops: 11.7 GFLOP/s
loss: 6.13
mlm_loss: 5.54
mlm_accuracy: 0.0625
nsp_loss: 0.591
nsp_accuracy: 0.750
learning_rate: 0
loss_scale: 1
skipped_steps: 0
peak_memory: 83.8 MiB
pass: loss: falls from 6.921 to 6.08
fail: mlm_accuracy: goes from 0 to 0.0625, which is no rise beyond its noise
fail: mlm_accuracy: mean of the last 10: 0.18125 &lt; 0.85 (must be above)
note: 2 of 3 predictions are real; the rest pad
note: too few calls for p90 and above</system-out>
    </testcase>
  </testsuite>
</testsuites>
