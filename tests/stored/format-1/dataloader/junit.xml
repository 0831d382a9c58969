<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:13:15" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="cpu.dataloader" name="launcher=image_loader batch_size=8 threads=2 replicas=1 workload.samples=16 workload.consumes=50000.0" time="0.570">
      <properties>
        <property name="throughput" value="374.0897884002655" />
        <property name="headroom" value="0.00748179576800531" />
        <property name="workers_needed" value="255.0" />
        <property name="throughput_cold" value="210.2379412578889" />
        <property name="read_rate" value="36.57218674459871" />
        <property name="transfer_rate" value="112.62197533663033" />
        <property name="share_read" value="1.895759261510014" />
        <property name="share_decode" value="50.835238952399976" />
        <property name="share_augment" value="36.28561041216486" />
        <property name="share_normalise" value="8.510277725908672" />
        <property name="share_transfer" value="2.4731136480164837" />
        <property name="unreadable" value="0.0" />
        <property name="peak_memory" value="45.771484375" />
      </properties>
      <failure type="fail" message="headroom: 0.0074818 &lt; 1.1 (must be above)">headroom: 0.0074818 &lt; 1.1 (must be above)</failure>
      <system-out>throughput: 374 images/s
headroom: 0.00748 x
workers_needed: 255
throughput_cold: 210 images/s
read_rate: 36.6 MB/s
transfer_rate: 113 MB/s
share_read: 1.90 %
share_decode: 50.8 %
share_augment: 36.3 %
share_normalise: 8.51 %
share_transfer: 2.47 %
unreadable: 0
peak_memory: 45.8 MiB
fail: headroom: 0.0074818 &lt; 1.1 (must be above)
note: this host cannot safely feed 50,000 images/s, and its slowest stage is decode. workers_needed, with a core each, would give 1.1 times that rate
note: made-up JPEG files of ImageNet's sizes: set paths.imagenet to measure your own
note: a pass took under 0.25 s, so its ends weigh on it: use more samples</system-out>
    </testcase>
  </testsuite>
</testsuites>
