# The 23 benchmarks audited in "Benchmark Scores Are Pipeline-Dependent": 48,662 items.
name: audit-23
benchmarks:
  - cti-bench/mcq
  - cti-bench/rcm
  - cti-bench/vsp
  - cti-bench/ate
  - cti-bench/taa
  - athenabench/ckt
  - athenabench/rcm
  - athenabench/vsp
  - athenabench/ate
  - athenabench/rms
  - athenabench/taa
  - secure/maet
  - secure/cwet
  - secure/kcv
  - redsage/frameworks
  - redsage/generals
  - redsage/skills
  - redsage/cli
  - redsage/kali
  - seceval
  - secbench/en
  - cybermetric/500
  - mmlu-cs
