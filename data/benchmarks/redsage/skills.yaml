description: Practical security skills, with four options.
rows: 10000
source:
  config: cybersecurity_skills
  path: cybersecurity_skills/test-00000-of-00001.parquet
