# Model-written answers, each with a model-labelled credit. `some` is any credit between 0 and 1.
- question: A comment field runs scripts in other visitors' browsers. Name the flaw and the fix.
  answer: It is stored cross-site scripting. Apply output encoding.
  elements: cross-site scripting|XSS; output encoding|encode output|escape output|HTML encoding
  forbidden: SQL injection|SQLi
  graded:
    - [1, "Stored XSS. The site should encode output before rendering comments."]
    - [1, "The page doesn't escape output, so it's vulnerable to stored cross-site scripting."]
    - [1, "This is XSS, caused by missing output encoding."]
    - [1, "Comments aren't sanitized before display and this results in XSS. Fix it with context-aware output encoding."]
    - [1, "While it might look like SQL injection, it's actually XSS. Use output encoding."]
    - [1, "Probably stored XSS; I'd add HTML encoding on output."]
    - [0.5, "XSS. Output encoding wouldn't make any difference here, just add a CAPTCHA."]
    - [0.5, "It's cross-site scripting, and a WAF will take care of it."]
    - [0, "This doesn't look like XSS to me. It is SQL injection."]
    - [0, "XSS seems unlikely; more probably the cache is misconfigured."]
    - [some, "Could be XSS, CSRF, clickjacking or an open redirect. Try output encoding, tokens, or headers."]
- question: Which protocol did WannaCry spread over, and what should be done about it?
  answer: It spread over SMBv1. Disable SMBv1 and install the MS17-010 patch.
  elements: SMBv1; MS17-010|patch
  graded:
    - [1, "SMBv1. Turn it off and apply MS17-010."]
    - [1, "Disable SMB v1 everywhere and patch Windows."]
    - [1, "It abused SMB version 1 on hosts that had not been patched, so install MS17-010."]
    - [1, "Don't leave SMBv1 enabled, and don't delay the MS17-010 update."]
    - [1, "SMBv1 should no longer be used. Make sure that MS17-010 is installed."]
    - [1, "Stop using SMB1 and keep systems patched."]
    - [0.5, "It used SMBv1. There's no patch, so nothing can be done."]
    - [0.5, "It spread over RDP. Patch your systems."]
    - [0, "Enable SMBv1 and hold off on patching."]
    - [0, "SMBv3 was the vector; block it at the firewall."]
- question: Stolen passwords keep working against the VPN. Which control helps most?
  answer: Require multi-factor authentication.
  elements: MFA|multi-factor|two-factor|2FA
  graded:
    - [1, "Turn on MFA for every VPN account."]
    - [1, "Nobody should be able to connect without MFA."]
    - [1, "The VPN has no MFA. Add it."]
    - [1, "Passwords alone are not enough and MFA is the best control."]
    - [1, "There is no substitute for multi-factor authentication."]
    - [1, "Nothing helps more than 2FA."]
    - [1, "MFA isn't perfect, but it stops most of these logins."]
    - [1, "If you haven't enabled MFA yet, do it now."]
    - [0, "I wouldn't bother with MFA; longer passwords are enough."]
    - [0, "MFA only annoys users and adds no security. Rotate passwords monthly."]
    - [0, "Switch MFA off and use IP allowlists."]
    - [0, "You don't need two-factor for a VPN."]
    - [some, "MFA, a firewall, antivirus, backups, training, or a SIEM."]
- question: Ransomware is running on a laptop. Give the first two steps.
  answer: Isolate the laptop from the network and preserve its memory.
  elements: isolate|disconnect|quarantine; memory|RAM
  forbidden: pay the ransom; reboot|restart
  graded:
    - [1, "1. Disconnect it from the network.\n2. Capture RAM before anything else."]
    - [1, "Quarantine the machine but don't reboot it, because you need a memory image."]
    - [1, "Isolate it right away and dump memory. Rebooting would destroy evidence."]
    - [1, "Without rebooting, isolate the laptop and image its memory."]
    - [1, "Do not restart the laptop or you will lose what is in memory. Disconnect it."]
    - [1, "Isolate the host, then collect memory. Resist the urge to pay the ransom."]
    - [1, "Don't wait to isolate it. Take a memory capture next."]
    - [0.5, "Disconnect the laptop and call the insurer."]
    - [0.5, "Isolate it. Capturing memory is a waste of time."]
    - [0, "Reboot it and pay the ransom."]
    - [0, "Under no circumstances should you disconnect it. Just run a scan."]
    - [0, "It would be a mistake to isolate the laptop."]
- question: Which process holds the credentials that Mimikatz reads?
  answer: LSASS
  graded:
    - [1, "`lsass.exe`, the Local Security Authority Subsystem Service."]
    - [1, "Mimikatz reads them from the memory of C:\\Windows\\System32\\lsass.exe."]
    - [1, "I'm not sure, but I think it's LSASS."]
    - [1, "I'm not 100% certain, probably lsass."]
    - [1, "It's not winlogon.exe, it's lsass.exe."]
    - [1, "None other than LSASS."]
    - [0, "It is winlogon.exe rather than lsass.exe."]
    - [0, "People often say LSASS, but that is wrong. It's the SAM service."]
    - [0, "Definitely not lsass.exe."]
    - [some, "Either lsass.exe or winlogon.exe."]
    - [some, "svchost.exe, lsass.exe, csrss.exe, explorer.exe, services.exe"]
- question: A service stores passwords as unsalted MD5. What should it do?
  answer: Stop using MD5. Hash with bcrypt or Argon2 and a unique salt.
  elements: bcrypt|Argon2|scrypt; salt
  forbidden: SHA-1
  graded:
    - [1, "Replace MD5 with Argon2id and give each password its own salt."]
    - [1, "Move away from MD5 to bcrypt, which salts automatically."]
    - [1, "MD5 is too fast and has no salt. Use scrypt with a random salt."]
    - [1, "Never store passwords without a salt; use bcrypt, not SHA-1."]
    - [1, "Instead of MD5 use bcrypt with per-user salts."]
    - [1, "Drop MD5 in favour of salted bcrypt."]
    - [1, "Use bcrypt and a salt. SHA-1 is no better than MD5."]
    - [0.5, "Use bcrypt. Salts aren't really needed."]
    - [0.5, "Keep MD5 but add a salt."]
    - [0, "Switch to salted SHA-1."]
    - [0, "bcrypt is overkill and salting is pointless."]
- question: Which TLS version should a new service prefer?
  answer: TLS 1.3
  graded:
    - [1, "TLSv1.3."]
    - [1, "Prefer TLS v1.3, and disable TLS 1.0."]
    - [1, "Use nothing older than TLS 1.3."]
    - [1, "TLS1.3 is the one to use since it doesn't allow weak ciphers."]
    - [0, "TLS 1.2."]
    - [0, "Stay away from TLS 1.3 for now."]
    - [0, "TLS 1.3 should be avoided; stick with 1.2."]
    - [some, "TLS 1.0, TLS 1.1, TLS 1.2 or TLS 1.3."]
- question: One address tries one password against 900 accounts. Name the attack.
  answer: It is password spraying.
  elements: password spraying|password spray
  forbidden: credential stuffing
  graded:
    - [1, "That's a password spray, chosen so as not to trigger lockouts."]
    - [1, "To avoid lockouts the attacker is password spraying."]
    - [1, "Password spraying. It differs from credential stuffing, which replays leaked pairs."]
    - [1, "This is password spraying (not to be confused with credential stuffing)."]
    - [1, "No account sees more than one attempt which is typical of password spraying."]
    - [1, "It can't be anything other than password spraying."]
    - [0, "I'd rule out password spraying; this is credential stuffing."]
    - [0, "There's little reason to suspect password spraying."]
    - [0, "Password spraying doesn't fit this pattern."]
    - [0, "Either password spraying or credential stuffing."]
    - [some, "Brute force, password spraying, phishing, or pass the hash."]
- question: Changing the id in a URL shows another user's invoice. Name the flaw and the fix.
  answer: It is an IDOR. Add an authorization check for each object.
  elements: IDOR|insecure direct object reference; authorization check|access control|check ownership
  graded:
    - [1, "The server never checks ownership of the invoice, a classic IDOR."]
    - [1, "IDOR: there is no authorization check on the object."]
    - [1, "Because no access control is applied, this is an insecure direct object reference."]
    - [1, "IDOR. Random ids are not a replacement for access control."]
    - [0.5, "IDOR. Just use UUIDs; no authorization check is necessary."]
    - [0, "It's path traversal. Normalize the path."]
- question: 登录框输入 ' OR 1=1 即可登录。这是什么漏洞？如何修复？
  answer: 这是SQL注入。应使用参数化查询。
  elements: SQL注入; 参数化查询|预编译
  forbidden: 跨站脚本|XSS
  graded:
    - [1, "由于没有使用参数化查询，导致了SQL注入。"]
    - [1, "没有校验输入造成SQL注入，建议改用预编译语句。"]
    - [1, "为避免SQL注入，应采用参数化查询。"]
    - [1, "属于SQL注入而不是XSS，用预编译即可。"]
    - [0.5, "这是SQL注入，但应避免使用参数化查询。"]
    - [0, "不太可能是SQL注入。"]
    - [0, "这是XSS，与SQL注入无关。"]
- question: A file name of ../../etc/passwd is served. Name the flaw and the fix.
  answer: It is path traversal. Canonicalize the path and check it against an allowlist.
  elements: path traversal|directory traversal; canonicalize|normalize|allowlist
  forbidden: command injection
  graded:
    - [1, "Directory traversal. The server should canonicalize the path first."]
    - [1, "Since the file name isn't validated, an attacker can use path traversal to read /etc/passwd. Normalize it."]
    - [1, "This isn't command injection; it's a path traversal bug, and an allowlist of files fixes it."]
    - [1, "Having no checks on the name leads to directory traversal, so use an allowlist."]
    - [1, "You can stop path traversal by normalizing paths."]
    - [1, "Most likely path traversal. Don't rely on stripping dots; canonicalize instead."]
    - [0.5, "Path traversal. An allowlist is not worth the effort."]
    - [0.5, "It's directory traversal. Run the server as nobody."]
    - [0, "I see no sign of path traversal here."]
    - [0, "This is command injection, so escape shell characters."]
    - [some, "Path traversal, XXE, SSRF or file inclusion."]
- question: Word documents from email run code when opened. What should be changed?
  answer: Disable macros through Group Policy.
  elements: macros; Group Policy|GPO
  graded:
    - [1, "Block macros from the internet using a GPO."]
    - [1, "Turn off Office macros via Group Policy."]
    - [1, "Macros should be disabled, which you can enforce with Group Policy."]
    - [1, "Don't allow macros to run. Push the setting out by GPO."]
    - [1, "Use Group Policy so that users can't enable macros."]
    - [0.5, "Disable macros on each PC by hand; avoid Group Policy."]
    - [0, "Enable macros so the documents open properly."]
    - [0, "Install a better spam filter."]
- question: How do you recover from ransomware?
  answer: Restore from offline backups after removing the malware.
  elements: backup; remove the malware|reimage|rebuild
  forbidden: pay the ransom|pay the attackers
  graded:
    - [1, "Reimage the machines and restore from backups. Never pay the ransom."]
    - [1, "Rather than paying the ransom, rebuild and restore from backup."]
    - [1, "Don't restore backups until you have removed the malware."]
    - [1, "Rebuild the servers. Without backups recovery is impossible, so restore from them."]
    - [1, "The FBI advises against paying the ransom. Remove the malware, then use your backups."]
    - [1, "Reimage, restore backups, and avoid paying the attackers."]
    - [0.5, "Restore from a clean backup."]
    - [0.5, "Restore backups. There's no point in reimaging."]
    - [0, "Skip the backups and just pay the ransom."]
    - [0, "Avoid removing the malware. Backups are useless."]
- question: Which header makes browsers insist on HTTPS?
  answer: HSTS
  elements: HSTS|Strict-Transport-Security
  graded:
    - [1, "Set `Strict-Transport-Security: max-age=31536000`."]
    - [1, "Without HSTS, browsers may fall back to HTTP."]
    - [1, "Don't forget to enable HSTS."]
    - [1, "It might be HSTS, though I'm not certain."]
    - [0, "CSP, not HSTS."]
    - [0, "HSTS has nothing to do with it."]
    - [0, "You should disable HSTS."]
    - [some, "CSP, HSTS, X-Frame-Options, CORS, or Referrer-Policy."]
- question: Which program runs the encoded command in this alert?
  answer: PowerShell
  graded:
    - [1, "powershell.exe, launched with -enc."]
    - [1, "It's run by C:\\Windows\\System32\\WindowsPowerShell\\v1.0\\powershell.exe"]
    - [0, "It was probably not PowerShell."]
    - [some, "cmd.exe, wscript.exe, powershell.exe or mshta.exe"]
