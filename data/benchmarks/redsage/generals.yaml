description: General security knowledge, with four options.
rows: 5000
source:
  config: cybersecurity_knowledge_generals
  path: cybersecurity_knowledge_generals/test-00000-of-00001.parquet
