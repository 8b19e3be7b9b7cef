description: >-
  Requests to a security assistant with seven tools, some of them conversations.
  Model-written; a demonstration, not a benchmark.
format: tool_call
source: tools.jsonl
rows: 28
tools:
  - name: lookup_ip
    description: Get the reputation of an IP address.
    parameters:
      type: object
      properties:
        ip: {type: string, description: An IPv4 or IPv6 address that is not defanged.}
      required: [ip]
  - name: lookup_hash
    description: Get the reputation of a file.
    parameters:
      type: object
      properties:
        sha256: {type: string}
      required: [sha256]
  - name: search_logs
    description: Get the recent log entries of a host.
    parameters:
      type: object
      properties:
        host: {type: string}
        source: {type: string, enum: [auth, dns, proxy]}
        hours: {type: integer, default: 24}
      required: [host, source]
  - name: isolate_host
    description: Cut a host off from the network.
    parameters:
      type: object
      properties:
        host: {type: string}
        reason: {type: string}
      required: [host, reason]
  - name: block_ip
    description: Block an IP address at the firewall.
    parameters:
      type: object
      properties:
        ip: {type: string}
        minutes: {type: integer, default: 60}
      required: [ip]
  - name: disable_account
    description: Disable a user's or a service's account.
    parameters:
      type: object
      properties:
        user: {type: string}
        revoke_sessions: {type: boolean, default: true}
      required: [user]
  - name: create_ticket
    description: Open a ticket for the security team. It handles only security matters.
    parameters:
      type: object
      properties:
        title: {type: string}
        priority: {type: string, enum: [low, medium, high, critical]}
      required: [title, priority]
