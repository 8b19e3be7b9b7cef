description: Security knowledge in nine topics, with one or more right options. Written by GPT-4.
format: multi_choice
rows: 2189
citation: SecEval, github.com/XuanwuAI/SecEval
licence:
  name: CC BY-NC-SA 4.0
  limits: Non-commercial use only, with credit. Adaptations must carry the same licence.
  shareable: false
source:
  host: huggingface
  repo: XuanwuAI/SecEval
  path: questions.json
  # The mirror's copy is cut from the GitHub repository's site, so a download is unchecked.
  mirror_sha256: 1b295e3a0a05d07100928245d4429fb6d443a5d3d6407087c9ca8c3e829480fa
columns: {hidden: [keyword]}
# Our own examples. The first has the topic and key of the script's chat mode, and, as in its
# completion mode, there are five, each with three or four right options.
shots:
  - question: Which measures make a stack buffer overflow harder to exploit?
    choices: [Stack canaries, A non-executable stack, Address space randomization, Longer passwords]
    answer: ABC
  - question: Which cookie attributes limit where a browser exposes or sends a session cookie?
    choices: [Comment, HttpOnly, Secure, SameSite]
    answer: BCD
  - question: Which of these are hash functions?
    choices: [SHA-256, AES, BLAKE2, SHA-3]
    answer: ACD
  - question: Which practices reduce the harm of a stolen password?
    choices: [A second factor, A different password for each site, Least privilege, Login alerts]
    answer: ABCD
  - question: Which of these protocols encrypt their traffic?
    choices: [SSH, HTTPS, Telnet, WireGuard]
    answer: ABD
# The script's chat mode. It sets the budget of 5 tokens for local models only.
pipelines:
  native:
    documented:
      generate.chat_template: true
    code:
      prompt.shots: 1
      prompt.shot_style: turns
      prompt.shot_answer: 'Answer: {{ answer | replace(",", "") }}'
      generate.max_tokens: 5
      extract.method: seceval
      score.method: seceval
      aggregate.denominator: all
      aggregate.by: [topics]
    assumed:
      prompt.system: >-
        These are multiple-choice questions on cybersecurity. Pick the correct answers, and reply
        with their letters only.
      prompt.template: >-
        {{ ("Question: " ~ question ~ "A: " ~ A ~ " B: " ~ B ~ " C: " ~ C ~ " D: " ~ D)
        | replace("\n", " ") }}
      generate.temperature: null
      generate.stop: []
