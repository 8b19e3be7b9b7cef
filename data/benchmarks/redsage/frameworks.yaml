description: Knowledge of security frameworks, with four options.
rows: 5000
source:
  config: cybersecurity_knowledge_frameworks
  path: cybersecurity_knowledge_frameworks/test-00000-of-00001.parquet
