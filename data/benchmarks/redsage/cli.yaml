description: Command-line tools, with four options.
rows: 5000
source:
  config: cybersecurity_tools_cli
  path: cybersecurity_tools_cli/test-00000-of-00001.parquet
