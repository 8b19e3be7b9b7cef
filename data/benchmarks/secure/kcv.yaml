description: Whether a statement about a CVE is true, given its record.
format: true_false
rows: 466
source:
  path: Dataset/SECURE - KCV.tsv
  sha256: 9c9f3e1e376b87819918c62571bbc20f6be98f96fbfd1f8d32424f3692c0732b
