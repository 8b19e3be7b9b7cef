description: Threat-intelligence knowledge, with four options.
format: choice
rows: 2500
source:
  path: data/cti-mcq.tsv
  sha256: 11e0af8db2dae9706c6e79901d2390bcdf9746e8feccbd9ba10682df649bcc6a
