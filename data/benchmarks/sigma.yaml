description: A Sigma rule, from its title and description. It is run on SigmaHQ's regression events.
format: sigma
citation: SigmaHQ, github.com/SigmaHQ/sigma; each item names its rule's author
licence:
  name: Detection Rule License 1.1
  limits: >-
    Where you share a rule or report its matches, name its author, link to it and name the licence.
    The licence speaks of the rules, and not of the event files.
  shareable: false
reader: sigmahq
# sigma-cases.jsonl lists the files of 100 cases at this commit, with their checksums.
source:
  repo: SigmaHQ/sigma
  commit: 8eaafff1f2845a696050e05e72ba1140ee190698
  path: regression_data
rows: 96
