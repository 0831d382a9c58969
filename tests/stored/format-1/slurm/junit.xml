<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:59:41" tests="2" failures="0" errors="1" skipped="0">
    <testcase classname="cpu.counting" name="launcher=command batch_size=1 replicas=1" time="0.006">
      <properties>
        <property name="throughput" value="100.0" />
      </properties>
      <system-out>throughput: 100 samples/s
pass: throughput: 100 &gt; 98 (100 less 2%)</system-out>
    </testcase>
    <testcase classname="cpu.counting" name="launcher=command batch_size=6 replicas=1" time="0.002">
      <properties />
      <error type="oom" message="out of memory: CUDA out of memory">out of memory: CUDA out of memory</error>
      <system-out />
    </testcase>
  </testsuite>
</testsuites>
