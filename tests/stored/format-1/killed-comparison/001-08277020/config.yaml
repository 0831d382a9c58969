batch_size: 1
seq_len: 32
precision: fp32
max_predictions: null
threads: 1
replicas: 1
instances: 1
grad_accumulation: null
steps: null
seed: null
hardware:
  name: cpu
  vendor: cpu
  match: null
  memory_gib: null
  devices: 1
  device_ids: null
  provider: cpu
  provider_options: {}
  env: {}
  runtime: null
  verify: true
  spread: false
  slurm: null
model:
  name: bert_tiny
  path: null
  hub: null
  revision: null
  file: null
  inputs: {}
  layers: 24
  hidden: 64
  heads: 4
  intermediate: null
  vocab: 512
  positions: 512
  training_graph: null
  preset: null
runtime:
  name: current
  python: null
  packages: []
  python_version: null
paths: {}
measure:
  seconds: null
  iterations: 16
  repeats: null
  max_repeats: 3
timeout: 1800.0
retries: 0
memory_limit_gib: null
oom_patterns:
- Failed to allocate memory for requested buffer of size
- Available memory of \d+ is smaller than requested bytes
- (?:CUDA|HIP) failure \d+. out of memory
- Out of memory on tile
- graph_memory_allocation_error
- '(?:CUDA|HIP|MPS backend)(?: error:)? out of memory'
- 'DefaultCPUAllocator: (?:can''t allocate|not enough) memory'
- OutOfMemoryError
- \b(?:_Array)?MemoryError\b
- \bbad_alloc\b
- /dev/shm is too small
lock_timeout: 3600.0
output_dir: outputs
expect: {}
tolerance: 0.02
checks: []
workload:
  name: bert_infer
  task: infer
  head: null
  samples: 10
  average_seq_len: null
  random_seq_len: false
  mask_type: null
  input_ids_name: null
  segment_ids_name: null
  input_mask_name: null
  max_output_error: null
  max_warmup_seconds: 10.0
launcher:
  name: ort_session
  _target_: runner.launchers.ort_session.OrtSession
  mpirun: mpirun
  hosts: []
  mpi_args: []
  forward_env: []
  oversubscribe: true
  bind_to: none
  opt_level: 99
  io_binding: false
  input_tuning_results: null
  output_tuning_results: null
  log_severity: 2
  verbose: false
  profile: false
