# Can the host feed the device? Images per second from a ResNet-50 input pipeline.
launcher: image_loader
timeout: 7200

launchers:
  poprun:
    data: imagenet
    batch_size: 1024
    iterations: 2
    workers: 32
    async_loading: true
    normalization: host
    transfer: fp16
    replicas: ${instances}
    launcher.offline: true
    application:
      folder: ${paths.graphcore_examples}/vision/cnns/pytorch/datasets
      script: host_benchmark.py
      modules: [poptorch]
      writes_to_cwd: true
      flags:
        data: {flag: --data, choices: [imagenet, real, generated, synthetic, cifar10]}
        paths.imagenet:
          {flag: --imagenet-data-path, type: folder, holds: train, when: {data: imagenet}}
        batch_size: --micro-batch-size
        iterations: {flag: --iterations, type: count}
        workers: {flag: --dataloader-worker, type: index}
        async_loading: {flag: --disable-async-loading, only_if: false}
        rebatch_size: {flag: --dataloader-rebatch-size, type: count}
        normalization:
          {flag: --normalization-location, choices: [host, device], rename: {device: ipu}}
        transfer: {flag: --eight-bit-io, choices: [fp16, uint8], only_if: uint8}
      rules:
        - when: {transfer: uint8}
          require: {normalization: device}
          because: Normalised pixels don't fit in the 8 bits of transfer=uint8.
        - at_least: {iterations: 2}
          because: The first pass is cold, and is reported apart.
        - when: {data: [generated, synthetic, real]}
          at_least: {iterations: instances}
          because: This data has as many batches as iterations, and each instance needs one.
        - at_most: {rebatch_size: batch_size}
          because: The application would use the batch size instead.
        - when: {rebatch_size: null}
          at_least: {batch_size: instances}
          because: The default rebatch_size is their quotient, which would be 0.
      metrics:
        throughput: &passes
          {pattern: 'iteration:(\S+) img/sec', unit: images/s, better: higher, skip: 1}
        throughput_cold: {<<: *passes, skip: 0, reduce: first}
      notes:
        - when: {data: generated}
          text: generated data is one cached tensor, so nothing was decoded or normalised
