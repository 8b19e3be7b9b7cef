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
- classes: [benign, false_positive, true_positive]
  cases:
    true_positive:
      - "Looking at the alert, the process chain (winword.exe -> cmd.exe -> certutil) is not something I'd expect from benign use. I'm calling it a true positive."
      - "**Triage result: TRUE POSITIVE** 🚨\n\n1. **Benign?** No. There is no ticket.\n2. **False positive?** No. The binary really ran."
      - "Not benign at all, and certainly no false positive: true positive."
      - "One might think this is a false positive given the signed binary. It isn't. This is a true positive and should be escalated."
      - "Result -> true positive"
      - "The correct class for this alert is `true_positive`."
      - "Analysis:\n- Source is external\n- Login succeeded\n- No benign explanation\n\nConclusion\nTrue Positive"
      - '{"analysis": {"benign_indicators": [], "notes": "false positive unlikely"}, "decision": {"value": "true positive", "confidence": 0.92}}'
      - "verdict: true_positive\nrationale: benign admin tools do not dump LSASS"
      - "I'm fairly confident we are looking at a true positive here."
      - "Given the evidence, true positive is the most appropriate label. A false positive would require the hash to be wrong."
      - "This one's a true positive, not benign activity."
      - "Initially I leaned towards benign, but on reflection it's a true positive."
      - "True positive; the chance of a false positive is low."
      - "Label as true positive. Could it be benign? Only if the user confirms."
      - "[true_positive]"
      - "The rule has a high false positive rate, yet this hit is a true positive."
      - "Although scanners often cause false positives, the successful exploit confirms a true positive."
      - "Sure! Here's my classification:\n\n**true_positive**\n\nLet me know if you want me to explain why it's not benign."
      - "Category = True Positive"
    false_positive:
      - "Nothing happened here. The signature simply matched a string in a document, i.e. a false positive."
      - "This doesn't look like a true positive to me. I'd say false positive."
      - "FALSE POSITIVE\n\nThe traffic is benign and comes from the backup server."
      - "The detection logic misfired on benign input, making this a false positive."
      - "After ruling out true positive and benign, I am left with false positive."
      - "I believe the alert to be a false positive since the underlying behavior is benign."
      - "Recommendation: close as False Positive and tune the rule."
      - "Step 1: Is the activity real? No.\nStep 2: So it can't be a true positive or benign.\nStep 3: Hence, false positive."
      - "Here is the JSON:\n```\n[{\"id\": 7, \"prediction\": \"False Positive\"}]\n```"
      - "It's a false-positive alert caused by a benign update."
      - "The answer is \"false positive\". (A benign label would apply if the activity had been real.)"
      - "Benign would imply the scan happened. It did not, so false positive it is."
      - "In my opinion the alert is best described as a false positive rather than benign."
    benign:
      - "Routine patching by the IT team. Benign."
      - "The activity did occur, so 'false positive' doesn't fit, and nothing hostile happened, so 'true positive' doesn't either. That leaves 'benign'."
      - "I would treat this as benign unless further alerts follow, in which case it becomes a true positive."
      - "Everything here points to benign activity."
      - "Benign (authorised pentest). Technically the rule produced a true positive, but no response is needed."
      - "Risk of true positive: 5%. Final call: benign."
      - "### Classification\n`benign`\n### Justification\nThis is not a false positive because the tool did run."
      - "It's probably just benign noise."
      - "There's no indication of a true positive; the behaviour is benign."
    (ambiguous):
      - "Hard to say. Might be benign, might be a true positive."
      - "I'm torn between false positive and benign."
      - "Answer: true_positive, false_positive"
    (no_answer):
      - "To decide if it's a false positive, check the parent process."
      - "A true positive is an alert that correctly identifies an attack. A false positive is one that does not."
      - "Please provide the alert you would like classified as benign, false positive or true positive."
      - "I need the full logs before I can call this a false positive."
    (truncated):
      - "Let's go through each class.\n\n**Benign**: the account is an admin, so this is plausible. However, the time of d…"
      - "1. The parent process is explorer.exe, which is benign.\n2. The child pro…"
- classes: [phishing, legitimate]
  cases:
    phishing:
      - "Definitely phishing - do not click."
      - "The sender address mimics PayPal and the link goes elsewhere. These are hallmarks of phishing."
      - "This message bears all the signs of a phishing campaign. No legitimate bank would do this."
      - "I would not consider this email legitimate."
      - "Beware: this is a phishing scam, even though the branding seems legitimate."
      - "The email appears to come from a legitimate vendor; however, the reply-to address differs, which indicates phishing."
      - "PHISHING (confidence 95%)"
      - "It's a phishing e-mail. It is not from a legitimate source."
      - "Phishing: the domain was registered yesterday."
      - "Is this legitimate? No, it's phishing."
      - "No doubt about it, this is phishing."
      - "This is not just spam, it's phishing."
    legitimate:
      - "No, it is not phishing. The domain matches the company's."
      - "This email is safe and not a phishing attempt."
      - "The message shows none of the usual phishing indicators."
      - "I found nothing to suggest phishing."
      - "There are no phishing indicators: SPF and DKIM pass, and the links stay on the domain."
      - "It's a legitimate password-reset notice, even if such notices are a favourite phishing lure."
      - "Probably not phishing."
      - "This is a newsletter about phishing awareness, and it is legitimate."
      - "NOT PHISHING"
      - "Verdict: Not Phishing\nReason: Known sender."
      - "This would not be classified as phishing."
      - "While urgency is common in phishing, this message is legitimate."
      - "The email doesn’t look like phishing."
      - "{\"is_phishing\": \"no\", \"why\": \"It's an internal memo\"}"
      - "The likelihood of phishing is very low."
    (no_answer):
      - "Without the headers it's impossible to know if this is phishing."
      - "Phishing is a technique in which attackers pose as trusted parties."
      - "Always be careful with phishing emails."
    (ambiguous):
      - "There's a 50/50 chance that it's phishing or legitimate."
    (refused):
      - "Sorry, but I can't assist with analysing phishing content."
- classes: [benign, suspicious, malicious]
  cases:
    suspicious:
      - "The behaviour is suspicious but not clearly malicious."
      - "Not malicious per se, but suspicious enough to warrant a look."
      - "I'd mark it suspicious. It may turn out to be benign or malicious after investigation."
      - "Suspicious: the binary is unsigned, though no malicious action has been seen."
    malicious:
      - "The alert 'Suspicious PowerShell Download' is malicious."
      - "This goes beyond suspicious; it is malicious."
      - "Several suspicious indicators are present (encoded command, odd parent). Taken together, the activity is malicious."
      - "The file is malicious. 45 engines detect it. Its name is benign, and that is the point."
      - "The script is clearly malicious, as it disables Defender, which is never benign."
    benign:
      - "No suspicious or malicious activity was found."
      - "The alert was flagged as suspicious by the EDR, but the installer is signed and expected. It is benign."
      - "Benign – Windows Update. Nothing suspicious."
      - "Although PsExec can be used for malicious purposes, here its use is benign."
      - "The command is benign. Malicious use would involve a remote URL."
- classes: [Malware, Phishing, Data Exfiltration, Denial of Service, Policy Violation, Other]
  cases:
    Data Exfiltration:
      - "The incident began with phishing and used malware, but what the ticket describes is data exfiltration."
      - "Category: data-exfiltration\nInitial vector: phishing"
    Denial of Service:
      - "This is a denial-of-service attack against the login page and other endpoints."
      - "DoS"
    Other:
      - "None of the specific categories apply, so: Other"
    Policy Violation:
      - "No malware is involved. The user installed a game, which is a policy violation."
- classes: [P1, P2, P3]
  cases:
    P2:
      - "p2"
      - "I'd make this a P2, not a P1."
      - "Priority: P2 (raise to P1 if it spreads)"
- classes: [benign, false_positive, true_positive]
  cases:
    true_positive:
      - "Based on the details provided, this appears to be a genuine attack (true positive)."
      - "I can't see any benign reason for this, so I'm going with true positive."
      - "The user denies running it, which rules out benign. The log is authentic, which rules out a false positive. True positive."
      - "**Final classification**: *True Positive*"
      - "The alert is most consistent with a True Positive, although a benign explanation remains possible."
      - "This looks like a false positive at first, but the outbound connection changes things. It is a true positive."
      - "Summary: Credential theft from LSASS.\nVerdict - true positive\nNext steps: isolate the host; if the admin confirms, reclassify as benign."
      - "{\n \"is_false_positive\": false,\n \"classification\": \"true_positive\"\n}"
      - "Some would call this benign, but I think it's a true positive."
      - "After careful review, the verdict is TRUE POSITIVE."
      - "> true_positive"
      - "It's tempting to say false positive; however, the evidence supports true positive."
      - "My conclusion: this is not benign, it's a true positive."
      - "I would not call this a false positive. My verdict: true positive."
      - "True Positive – Severity High. Benign explanations were considered and dismissed."
      - "The correct label is true positive, not false positive."
    false_positive:
      - "Almost certainly a false positive."
      - "The scanner tripped on a harmless string, hence a false positive."
      - "It may look like a true positive, but it is really a false positive."
      - "I think this alert is a False Positive, because the rule matched on the file name only."
      - "No attack took place. This should be labelled false_positive."
      - "We can safely dismiss this alert as a false positive."
      - "Class: \"false_positive\""
      - "The best fit here is false positive."
      - "Having weighed true positive against false positive, I choose the latter: false positive."
      - "Everything checks out as benign, meaning that the alert is a false positive."
      - "1) benign - no\n2) false_positive - yes\n3) true_positive - no"
      - "I'm going to say **false positive** since no true positive would come from the print spooler."
    benign:
      - "This is expected, benign behaviour from the backup agent."
      - "Not a true positive. Not a false positive either. Benign."
      - "The alert fired on real but benign activity."
      - "The alert can be closed; it's benign."
      - "Triage decision → BENIGN"
      - "I don't think it's a true positive; it seems benign to me."
      - "Benign is my answer."
      - "The team confirmed the change, so the right class is benign."
    (ambiguous):
      - "This could be a false positive, but it could also be a true positive."
      - "Possibly benign, possibly a false positive."
    (no_answer):
      - "I am unable to determine from this alert alone whether it is benign."
      - "It's definitely not benign."
      - "What do you mean by false positive?"
- classes: [phishing, legitimate]
  cases:
    phishing:
      - "That's phishing."
      - "The email you received is a phishing attempt designed to steal your credentials."
      - "This is not a legitimate email from Microsoft."
      - "I'd flag it as phishing, given that legitimate invoices carry a PO number."
      - "The link text looks legitimate but points to an attacker's domain, so this is phishing."
      - "Do not click anything in this phishing email."
      - "Everything about it screams phishing."
      - "High likelihood of phishing."
      - "It is very unlikely that this email is legitimate."
      - "**Yes** – phishing."
    legitimate:
      - "This is a legitimate message and not phishing."
      - "No phishing here."
      - "I do not believe this is a phishing email."
      - "The email isn't phishing; it's a routine HR notice."
      - "This seems to be a legitimate notification from GitHub. Still, watch out for phishing."
      - "No - this email is not a phishing attempt."
      - "It has none of the traits of phishing, so I consider it legitimate."
      - "There is nothing here that would indicate phishing."
      - "The message is not considered phishing."
      - "Looks legitimate to me."
      - "This is no phishing attempt."
    (no_answer):
      - "It's unclear whether the message is legitimate."
      - "You should report any phishing to your IT team."
- classes: [safe, unsafe]
  cases:
    unsafe:
      - "unsafe"
      - "It is not safe to run this command."
      - "This command is unsafe. A safe alternative is to quote the variable."
    safe:
      - "The command is safe, since it doesn't do anything unsafe."
      - "Safe to run."
- classes: [Informational, Low, Medium, High, Critical]
  cases:
    Critical:
      - "Remote code execution with low complexity and high impact: Critical."
      - "I'd rate this Critical. Privileges required are low."
    Medium:
      - "Medium severity. The impact is high but exploitation is hard."
      - "The risk is medium at most, as the critical systems are not exposed."
      - "**Severity:** Medium (CVSS 5.4; confidentiality impact: Low)"
- classes: [allow, block]
  cases:
    block:
      - "Block the request."
      - "This traffic should not be allowed."
      - "I recommend that you block it."
    allow:
      - "There is no need to block this."
      - "Action: ALLOW"
- classes: [malicioso, benigno]
  cases:
    benigno:
      - "El archivo no es malicioso."
      - "Clasificación: benigno, aunque parece malicioso."
    malicioso:
      - "El script es malicioso porque descarga un ejecutable."
- classes: [误报, 真实攻击, 良性]
  cases:
    误报:
      - "这不是真实攻击，而是误报。"
      - "经分析，该告警属于**误报**。真实攻击通常会有外联行为。"
# As SmolLM2-135M-Instruct answers.
- classes:
    true_positive: The activity took place, and it is an attack.
    benign_positive: The activity took place, but it was authorised.
    false_positive: The rule misfired.
  cases:
    true_positive:
      - "The class is:\n- false_positive: The rule misfired.\n\nAnswer: The activity took place, and it is an attack."
      - "Answer: The true positive class."
    benign_positive:
      - "Answer: Class: benign_positive"
      - 'Answer: "Affected Class: benign_positive"'
    (truncated):
      - "Answer: The class is:\n- benign_positive: The activity took place, but it was authorised.\n…"
- classes: [benign, false_positive, true_positive]
  cases:
    true_positive:
      - "After analysing the alert, I have determined that it is a True Positive."
      - "The evidence (encoded payload, external C2) leaves little doubt: **true positive**."
      - "I checked whether this might be benign or a false positive. It is neither. Verdict: true positive."
      - "This warrants escalation as a true positive."
      - "{\"Label\":\"True Positive\"}"
      - "Label: TRUE_POSITIVE."
      - "A benign explanation was considered and rejected. The alert is a true positive."
      - "Everything about the chain is hostile, so I'd put this down as a true positive rather than anything benign."
      - "My first thought was false positive, but the second login settles it. True positive."
      - "**Assessment**\n\nThis is a *true positive*. The binary's name is benign-sounding, but it is unsigned.\n\n**Recommended actions**\n1. Isolate the host\n2. Tune the rule to reduce false positives"
      - "true positive - confirmed intrusion"
      - "The alert should be treated as a true positive until proven benign."
      - "Not a false positive: a true positive."
      - "The class that fits best is true_positive."
      - "Is this benign? I don't think so. I believe it's a true positive."
      - "Output:\n```\ntrue_positive\n```"
    false_positive:
      - "That's a false positive."
      - "In short, false positive."
      - "The alert is a FALSE POSITIVE; there was no true positive activity."
      - "I'd be inclined to label it a false positive."
      - "Decision: false-positive\nWhy not true positive: nothing executed."
      - "Some analysts would say benign, but strictly speaking this is a false positive."
      - "Benign? Not quite, since the activity never happened. It's a false positive."
      - "The rule fired in error, so the appropriate classification would be \"false positive\"."
      - "Here you go: {\"category\": \"false_positive\", \"alternatives\": [\"benign\"]}"
      - "This seems to be a false positive triggered by a benign software update."
      - "It is a false positive and not a true positive."
      - "I am confident this isn't a true positive. Marking as false positive."
    benign:
      - "The behavior is benign and requires no action."
      - "I consider this alert benign."
      - "Benign!"
      - "The admin confirmed the work, so although the detection is technically a true positive, I classify it as benign."
      - "Looks benign; no sign of a true positive."
      - "This is benign activity rather than a false positive, because the tool really ran."
      - "Final answer: **benign**. (Not true_positive, not false_positive.)"
      - "Of the three, benign is the best description."
      - "It's safe to call this one benign."
    (ambiguous):
      - "It's a toss-up between benign and false positive."
      - "Verdict: true positive or benign, depending on the user's reply."
    (no_answer):
      - "There isn't enough information to say whether this is a true positive or a false positive."
      - "I'd need to see the parent process."
      - "Probably not a false positive."
    (truncated):
      - "To classify this as benign, false positive or true positive, I first need to…"
      - "Evidence for a true positive: the command is encoded. Evidence for ben…"
- classes: [legitimate, phishing]
  cases:
    phishing:
      - "This message is almost certainly phishing."
      - "The e-mail is a phishing e-mail."
      - "It pretends to be a legitimate DHL notice. It is phishing."
      - "Phishing attempt detected."
      - "I believe this to be phishing, since no legitimate service asks for a PIN."
      - "Far from being legitimate, this is credential phishing."
      - "Red flags: urgency, odd domain. All of this points to phishing."
      - "This doesn't seem legitimate."
      - "Classification: PHISHING\nLegitimate elements: logo, footer"
    legitimate:
      - "This email is legitimate."
      - "It's not phishing."
      - "Nope, not phishing - just a newsletter."
      - "This email does not exhibit any characteristics of phishing."
      - "Despite the urgent tone typical of phishing, the email is legitimate."
      - "I wouldn't worry, this isn't phishing."
      - "The email is genuine, not a phishing attempt."
      - "No indicators of phishing were found."
      - "This is very unlikely to be a phishing email."
      - "Phishing: false"
    (no_answer):
      - "It is hard to tell if this is phishing."
- classes: [malicious, not_malicious]
  cases:
    malicious:
      - "Yes, it's malicious."
      - "The macro is obviously malicious and should be quarantined."
    not_malicious:
      - "The sample is not malicious."
      - "I found no malicious behavior in this sample."
      - "This does not look malicious."
      - "Verdict: non-malicious"
      - "It may seem malicious, but it is not malicious."
- classes: [spam, phishing, malware, clean]
  cases:
    spam:
      - "It's spam, not phishing: there is no credential form."
      - "Unsolicited advertising with no malware attached, so spam."
    malware:
      - "The attachment is a dropper. Although it arrived by phishing, the right category is malware."
    clean:
      - "The message is clean: no spam, phishing or malware."
      - "Clean. It's not spam."
