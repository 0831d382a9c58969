<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="runner" timestamp="2026-12-25T10:59:39" tests="4" failures="0" errors="0" skipped="1">
    <testcase classname="box.counting" name="role=probe launcher=command batch_size=4 replicas=1" time="0.003">
      <properties>
        <property name="throughput" value="400.0" />
      </properties>
      <system-out>throughput: 400 samples/s</system-out>
    </testcase>
    <testcase classname="box.counting" name="role=probe launcher=command batch_size=6 replicas=1" time="0.002">
      <properties />
      <skipped type="oom" message="out of memory: CUDA out of memory">out of memory: CUDA out of memory</skipped>
      <system-out />
    </testcase>
    <testcase classname="box.counting" name="role=probe launcher=command batch_size=5 replicas=1" time="0.002">
      <properties>
        <property name="throughput" value="500.0" />
      </properties>
      <system-out>throughput: 500 samples/s</system-out>
    </testcase>
    <testcase classname="box.counting" name="role=final launcher=command batch_size=5 replicas=1" time="0.005">
      <properties>
        <property name="throughput" value="500.0" />
      </properties>
      <system-out>throughput: 500 samples/s</system-out>
    </testcase>
  </testsuite>
</testsuites>
