description: >-
  Incident notes whose invented indicators are to be listed as JSON.
  Model-written; a demonstration, not a benchmark.
format: json
source: indicators.jsonl
rows: 24
json_schema:
  description: The attacker's indicators in the note. The defender's own and harmless ones are left out.
  type: object
  properties:
    ips: {type: array, items: {type: string}, description: "IP addresses, but not a URL's host."}
    domains:
      type: array
      items: {type: string}
      description: Domains, but not the host of a URL or an e-mail address.
    urls: {type: array, items: {type: string}}
    emails: {type: array, items: {type: string}}
    hashes: {type: array, items: {type: string}, description: Hashes of malicious files.}
    cves: {type: array, items: {type: string}, description: The ids of the CVEs that were exploited.}
  required: [ips, domains, urls, emails, hashes, cves]
  additionalProperties: false
