<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:59:37" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="cpu.dataloader" name="launcher=image_loader batch_size=8 threads=2 replicas=1 workload.samples=16 workload.consumes=50000.0" time="0.415">
      <properties>
        <property name="throughput" value="376.69118745457394" />
        <property name="headroom" value="0.007533823749091478" />
        <property name="workers_needed" value="264.0" />
        <property name="throughput_cold" value="258.5135124042998" />
        <property name="read_rate" value="36.82650764551994" />
        <property name="transfer_rate" value="113.40514213032421" />
        <property name="share_read" value="1.4783068090821248" />
        <property name="share_decode" value="48.7861503227244" />
        <property name="share_augment" value="35.77818771460378" />
        <property name="share_normalise" value="10.520580229600672" />
        <property name="share_transfer" value="3.4367749239890193" />
        <property name="unreadable" value="0.0" />
        <property name="peak_memory" value="56.19140625" />
      </properties>
      <failure type="fail" message="headroom: 0.0075338 &lt; 1.1 (must be above)">headroom: 0.0075338 &lt; 1.1 (must be above)</failure>
      <system-out>throughput: 377 images/s
headroom: 0.00753 x
workers_needed: 264
throughput_cold: 259 images/s
read_rate: 36.8 MB/s
transfer_rate: 113 MB/s
share_read: 1.48 %
share_decode: 48.8 %
share_augment: 35.8 %
share_normalise: 10.5 %
share_transfer: 3.44 %
unreadable: 0
peak_memory: 56.2 MiB
fail: headroom: 0.0075338 &lt; 1.1 (must be above)
note: this host cannot safely feed 50,000 images/s, and its slowest stage is decode. workers_needed, with a core each, would give 1.1 times that rate
note: made-up JPEG files of ImageNet's sizes: set paths.imagenet to measure your own
note: a pass took under 0.25 s, so its ends weigh on it: use more samples</system-out>
    </testcase>
  </testsuite>
</testsuites>
