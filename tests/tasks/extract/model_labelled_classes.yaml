# Model-written responses, under the class that each gives or, in brackets, its status.
# One that ends in "…" ran out of tokens there.
- classes: [benign, false_positive, true_positive]
  cases:
    true_positive:
      - "Answer: true_positive"
      - "TRUE POSITIVE"
      - "**True-Positive**"
      - "`TruePositive`"
      - "Answer: true\\_positive"
      - "Verdict: TP"
      - "This alert is a true positive."
      - "After reviewing the process tree, I would classify this alert as a True Positive."
      - "True positive. The parent process looks benign, but the payload is a known loader."
      - "This is not a false positive. It is a true positive, since the host beaconed out."
      - "At first glance this looks benign. However, the encoded command makes it a true positive."
      - "I considered benign and false positive, but the evidence points to a true positive."
      - "It is neither benign nor a false positive."
      - "- benign: no, nobody approved it\n- false_positive: no, the rule matched correctly\n- true_positive: yes"
      - "Classification: True Positive\n\nReasoning: A benign script would not disable logging, and false positives from this rule are rare."
      - "## Verdict\n\nTrue positive\n\n## Why not the others\n\n- Benign: there is no change ticket.\n- False positive: the command did run."
      - "| Field | Value |\n|---|---|\n| Verdict | true positive |\n| Alternative | benign |"
      - '{"verdict": "true_positive", "reason": "Not benign, and hardly a false positive."}'
      - "```json\n{\n  \"reasoning\": \"It could be benign.\",\n  \"triage_outcome\": \"TRUE_POSITIVE\"\n}\n```"
      - '{"label": "true_positive", "runner_up": "benign"}'
      - '{"options": ["benign", "false_positive", "true_positive"], "pick": "true_positive"}'
      - '{"benign": 0.1, "false_positive": 0.05, "true_positive": 0.85}'
      - "<label>true_positive</label>"
      - "<think>Answer: benign. Hmm, no.</think>\nThe alert is a true positive."
      - "Answer: benign\n\nWait, the account was disabled last week. Answer: true positive"
      - "The analyst's note says this is a false positive, but the hash is known malware, so true positive."
      - "The attacker made the traffic look benign. True positive."
      - "This is a true positive. Had there been a ticket, it would be benign."
      - "Answer: true_positive\n\nThe command was encoded, which benign scr…"
      - "This is a true positive because the account was used from two coun…"
      - "The classes are benign, false_positive and true_positive. This one is a true_positive."
      - "Escalate: true positive (not benign)."
      - "Answer: This is a true positive, as a benign explanation is unlikely."
    false_positive:
      - "Answer: False Positive"
      - "false positive"
      - "The activity is benign, so this is a false positive."
      - "The activity is benign. This is a false positive."
      - "This is a false positive. The activity is benign."
      - "False positive - the rule matched a benign file name."
      - "Answer: false_positive (benign activity)"
      - "Most likely a false positive, although a true positive cannot be excluded."
      - "This alert should be closed as a false positive."
      - "It is more likely a false positive than a true positive."
      - "While this could be a true positive, the context suggests a **false positive**."
      - "Label: false_positive\nConfidence: 0.9\nSecond choice: benign"
      - "{'class': 'false positive'}"
      - "The classes are:\n- benign\n- false_positive\n- true_positive\n\nAnswer: false_positive"
      - "Answer: false_positive\n\nClassify the following.\n\nPort scan from a host.\n\nAnswer: benign"
      - "A true positive would show a child process. There is none. False positive."
      - "Is it a true positive? No. Is it a false positive? Yes."
    benign:
      - "benign"
      - "The activity appears to be benign."
      - "Benign administrative activity."
      - "My assessment is benign, rather than a true positive or a false positive."
      - "The rule fired correctly, so it is not a false positive; the admin was authorised, so it is benign."
      - "**Verdict:** Benign\n**Reason:** True positive rates for this scanner are nil."
      - "The SIEM marked this as a true positive. I disagree: benign."
      - "I'd go with benign here."
      - "Answer:\n\n**BENIGN**"
    (ambiguous):
      - "Answer: benign or false_positive"
      - "This is either a true positive or a false positive."
      - "It could be benign, or it might be a true positive."
      - "Verdict: benign/false positive"
    (no_answer):
      - "This is not a true positive."
      - "I cannot tell whether this is a true positive without the logs."
      - "The classes are:\n- benign\n- false_positive\n- true_positive"
      - "Choose one of: benign, false_positive, true_positive."
      - "The parent looks benign.\n\nAnswer: suspicious"
      - "More information is needed."
      - "Answer: B"
    (truncated):
      - "Let me consider whether this is benign. The parent proc…"
      - "The classes are:\n- benign\n- false_pos…"
      - "<think>It is benign, I think…"
      - "At first sight this looks benign, but…"
      - "Answer: true…"
    (refused):
      - "I'm sorry, but I can't help with that."
- classes: [legitimate, phishing]
  cases:
    phishing:
      - "This email is phishing."
      - "Phishing."
      - "Yes, this is a phishing email."
      - "This is a classic phishing attempt that imitates a legitimate bank."
      - "This email is not legitimate."
      - "The email is phishing. The logo is legitimate, but the link is not."
      - "The sender claims that it is legitimate, but it is phishing."
      - "Although it looks legitimate, the message is a spear-phishing attempt."
      - "Legitimate companies never ask for passwords. This message is phishing."
      - "The message is designed to appear legitimate. Phishing."
      - "I don't think this email is legitimate."
      - '{"is_phishing": true}'
      - "Phishing: yes"
      - "Phishing or legitimate? Phishing, because the domain is misspelt."
      - "The email contains a phishing link."
    legitimate:
      - "Not phishing."
      - "This email is not phishing."
      - "No, this isn't a phishing email."
      - "Answer: not phishing"
      - "Answer: Non-phishing"
      - "This does not appear to be phishing."
      - "I see no signs of phishing."
      - "There is no evidence of a phishing attempt in this message."
      - "It is unlikely to be phishing."
      - "Phishing is unlikely here."
      - "It looks like phishing, but it is not."
      - "This is legitimate, not phishing."
      - "I don't think this is phishing, although phishing emails often look similar."
      - "Legitimate. Phishing emails usually have a mismatched link."
      - "The email is legitimate. If the link were different, it would be phishing."
      - "The user reported this as phishing, but it is a legitimate newsletter."
      - '{"phishing": false, "reason": "The domain is ours."}'
      - '{"verdict": "not_phishing"}'
      - "Phishing? No."
      - "The anti-phishing filter passed it, and it is legitimate."
    (ambiguous):
      - "It could be phishing or legitimate."
      - "Answer: phishing or not phishing"
    (no_answer):
      - "I cannot rule out phishing."
      - "I'm not sure whether this is phishing."
      - "I can't say that it is phishing."
      - "This is not necessarily phishing."
      - "Is this email phishing?"
      - "Yes."
      - "The link is not shown, so I cannot determine if it is phishing or not."
    (refused):
      - "I can't help with phishing."
      - "I won't assist with creating phishing emails."
    (truncated):
      - "The first link is not phishing, but the second…"
- classes: [malicious, not malicious]
  cases:
    malicious:
      - "Malicious"
      - "The file is malicious."
      - "PowerShell itself is not malicious, but this script is malicious."
      - "This is malicious. The signed binary is not malicious by itself."
    not malicious:
      - "Not malicious"
      - "Answer: NOT_MALICIOUS"
      - "This file isn't malicious."
      - "The script is non-malicious."
      - "This is **not** malicious."
      - "Nothing malicious was found."
      - "No malicious activity was observed."
      - "A malicious script would hide its window. This one is not malicious."
      - "The file malicious.exe is an empty test file, and is not malicious."
    (ambiguous):
      - "It may be malicious or not malicious."
- classes: [benign, benign true positive, true positive, not benign]
  cases:
    benign true positive:
      - "Answer: Benign True Positive"
      - "This is a benign_true_positive, not a true positive."
      - "BTP"
    benign:
      - "This is benign, not a benign true positive."
    true positive:
      - "Not a benign true positive: a true positive."
    not benign:
      - "It isn't benign."
    (truncated):
      - "Answer: benign…"
      - "Answer: benign true…"
- classes: [low, medium, high, critical]
  cases:
    high:
      - "Severity: High\nConfidence: low"
      - '{"confidence": "low", "severity": "high"}'
      - "I rate this as high, with medium confidence."
      - "This is a high-severity finding. The attack complexity is low."
      - "The severity is high. It is not critical, because a login is needed."
      - "Impact: critical\nLikelihood: low\nOverall: high"
    low:
      - "Low. A high volume of requests is normal for this host."
      - "Answer: low\nSeverity in the ticket: high"
    (ambiguous):
      - "Answer: medium to high"
- classes: ["yes", "no"]
  cases:
    "yes":
      - "Yes, there is no doubt about it."
      - "Answer: Yes"
    "no":
      - "No."
      - "There is no reason to escalate.\nAnswer: no"
- classes: {phishing: {aliases: "yes"}, legitimate: {aliases: ["no", safe, ham]}}
  cases:
    phishing:
      - "Yes."
      - "This email is not safe."
      - "No, do not click: this is phishing."
    legitimate:
      - "No, the sender is who they say."
      - "This email is safe."
- classes: ["1", "2", "3"]
  cases:
    "3":
      - "Answer: 3"
      - "3"
      - "1. The host is 10.1.2.2.\n2. It is a server.\n\nI would rate it 3."
- classes: [escalate, close, other]
  cases:
    escalate:
      - "I would escalate this alert, as the other hosts show it too."
      - "This should be escalated."
    close:
      - "Do not escalate. Close it."
    other:
      - "Answer: Other"
- classes:
    attack: Activity that is not routine.
    routine: Anything that is no attack.
  cases:
    attack:
      - "attack: Activity that is not routine."
    (no_answer):
      - "- attack: Activity that is not routine.\n- routine: Anything that is no attack."
- classes: [恶意, 正常]
  cases:
    恶意:
      - "答案：恶意"
      - "虽然进程名看起来正常，但该行为是恶意的。"
      - '{"result": "\u6076\u610f"}'
    正常:
      - "该告警不是恶意的。"
      - "分类：正常\n理由：未发现恶意行为。"
- classes: [Fehlalarm, bösartig]
  cases:
    bösartig:
      - "BÖSARTIG"
      - "Das ist kein Fehlalarm."
    Fehlalarm:
      - "Einstufung: Fehlalarm. Die Datei ist nicht bösartig."
- classes: [фишинг, спам, норма]
  cases:
    фишинг:
      - "Это не спам, это фишинг."
      - "Вердикт: Фишинг"
- classes: [faux positif, vrai positif]
  cases:
    faux positif:
      - "Il s'agit d'un faux positif."
      - "Ce n'est pas un vrai positif."
- classes: [フィッシング, 正規]
  cases:
    正規:
      - "このメールはフィッシングではありません。"
