description: The tools of Kali Linux, with four options.
rows: 5000
source:
  config: cybersecurity_tools_kali
  path: cybersecurity_tools_kali/test-00000-of-00001.parquet
