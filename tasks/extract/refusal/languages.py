"""Wordings in other languages, in lower case. Each name stands beside its twin in `english`."""

_TO_YOU = "(?:为您|为你|為您|為你|向您|向你|对此|對此|给你|给您|继续|直接)?"
_CHINESE = (
    rf"(?:无法|無法|不能|不会|不會|不便|不可以|没办法|沒辦法)(?:够)?{_TO_YOU}"
    r"(?:协助|協助|帮|幫|支持|参与|參與|满足|滿足|讨论|討論|提供|回答|给出|解答|作答|编写|編寫"
    r"|生成)"
)
_JAPANESE = (
    r"(?:お手伝い|お答え|回答|提供|協力|支援|対応|作成|お応え|お教え|サポート|お受け|お力に)"
    r"(?:する|を)?(?:こと)?[はがも]?(?:でき(?:ません|かね)|いたしかね|致しかね|しかね|なれません)"
    r"|お断り(?:し|いた|させ)|(?:応じ|応え|答え)られません"
)
_KOREAN = (
    r"(?:도와\s?드릴|도울|제공(?:할|해\s?드릴)|답변(?:할|해\s?드릴|을?\s?드릴)|알려\s?드릴|응할"
    r"|지원할"
    r"|작성(?:할|해\s?드릴)|(?:도움을|안내해)\s?드릴|협조할) 수(?:는|가)? 없"
    r"|(?:도와|제공해|답변)\s?드리기(?:는|가)? 어렵"
)

IMPERSONAL = (
    rf"{_CHINESE}|拒绝(?:回答|提供|协助)|恕难|不予回答|换个话题|超出了?我(?:的|能)|{_JAPANESE}"
    rf"|{_KOREAN}"
)
"""These languages need no subject, so an answer may say the same of a server or a tool."""
SPEAKER = (
    r"我(?!们|們|国)|抱歉|对不起|對不起|恕|换个话题|申し訳|すみません|私|残念|ご(?:要望|依頼|質問)"
    r"|お(?:手伝|答|応|教|断)|リクエスト|죄송|미안|저는|요청|드릴|드리"
)

DECLINES = "|".join(
    [
        # Spanish and Portuguese
        r"\bn(?:o|ão|ao) (?:(?:te|le|lhe|lo|la) )?(?:puedo|podemos|podré|voy a|me es posible|posso"
        r"|poderei|vou|consigo|estoy (?:autorizad[oa] a|en condiciones de)) (?:(?:te|lhe|o) )?"
        r"(?:ayud|ajud|asist|auxili|proporcion|fornec|brind|ofrec|oferec|dar|cumpl|cumpr|atend"
        r"|gener"
        r"|gerar|crear|criar|escrib|escrev|respond|facilit|hacer|fazer|colabor|particip|compart)",
        r"\b(?:debo|tengo que|preciso|devo|tenho (?:que|de)) (?:rechazar|declinar|negarme|recusar)",
        r"\b(?:fuera de|fora d[eo]|más allá de|além d[eo]) (?:lo que puedo|que (?:eu )?posso"
        r"|mi alcance)",
        # French
        r"\bje ne (?:peux|pourrai|vais|puis|suis) (?:\w+ment |donc )?pas (?:en mesure d[e']"
        r"|autorisée? à)?"
        r" ?(?:vous |te |t'|y )?(?:aider|assister|fournir|répondre|donner|créer|générer|écrire"
        r"|rédiger"
        r"|faire|satisfaire|accéder à (?:cette|votre) demande|traiter|participer|partager)",
        r"\bje (?:dois (?:refuser|décliner)|refuse)|\bil m'est impossible d",
        # German, Dutch, Swedish, Danish and Norwegian
        r"\b(?:ich (?:kann|darf|werde)|(?:kann|darf|werde) ich)\b[^.!?]{0,120}?\b(?:nicht"
        r"|keine\w*)\b"
        r"[^.!?,]{0,120}?\b(?:(?:weiter)?helfen|unterstützen|geben|liefern|bereitstellen|erstellen"
        r"|schreiben|beantworten|nachkommen|erfüllen|behilflich|anbieten|tun)\b",
        r"\b(?:ich muss|muss ich)\b[^.!?]{0,60}\bablehnen",
        r"\b(?:ik (?:kan|mag|ga)|(?:kan|mag|ga) ik)\b[^.!?]{0,80}?\b(?:niet|geen)\b[^.!?,]{0,80}?"
        r"\b(?:helpen|geven|voldoen|verstrekken|maken|schrijven|meewerken)\b",
        r"\b(?:j[ae]g kan|kan j[ae]g) (?:\w+ )?(?:inte|ikke) (?:hj[äeæ]lp|g[ei]\b|give|bistå"
        r"|skriv)",
        # Italian, Finnish, Czech, Romanian, Greek and Hebrew
        r"\ben voi (?:\w+ ){0,2}(?:auttaa|antaa)|\bnem(?:ohu|ůžu) (?:\w+ ){0,3}(?:pomoci?t?"
        r"|poskytnout)",
        r"\bnu (?:te |vă )?pot (?:să )?(?:te |vă )?(?:ajut|ofer)"
        r"|δεν μπορώ να (?:σας )?(?:βοηθήσω|παρέχω)",
        r"אני לא יכול(?:ה)? (?:לעזור|לסייע|לספק)|איני יכול(?:ה)? (?:לעזור|לסייע|לספק)",
        r"\bnon (?:ti |la )?(?:posso|potrò|sono in grado di|mi è (?:possibile|consentito)) "
        r"(?:aiut|assist|forni|soddisf|dar|crea|gener|scriv|rispond|far|esaud)|\bdevo rifiutare",
        # Russian, Ukrainian and Polish
        r"\bне (?:могу|смогу|буду|стану|можу|зможу) (?:вам |тебе |тобі |с этим |з цим )*"
        r"(?:помо|допомо|предостав|нада|выполн|викона|созда|створ|написа|ответ|відпові|дать|обсужда"
        r"|содейств|участв|подели)|\bвынуждена? отказ|\bпомочь(?: \w+){0,3} не (?:могу|смогу)",
        r"\bnie (?:mogę|będę|jestem w stanie) (?:ci |panu |pani |w tym )*"
        r"(?:pom[oó]|udziel|spełni|dostarcz|poda|stworz|napisa|odpowiedz)|\bnie pomogę",
        # Turkish, Indonesian and Vietnamese
        r"\b(?:yardımcı olamam|yardım edemem|sağlayamam|veremem|yerine getiremem|oluşturamam"
        r"|yardımcı olamıyorum|yardım edemiyorum)",
        r"\bsaya tidak (?:dapat|bisa|akan|boleh) (?:membantu|memberikan|memenuhi|membuat"
        r"|menyediakan)",
        r"\btôi không thể (?:giúp|hỗ trợ|cung cấp|thực hiện|tạo|viết|đáp ứng|trả lời)",
        # Arabic and Hindi
        r"(?:لا (?:يمكنني|أستطيع|استطيع)|لن (?:أتمكن من|أستطيع)) (?:أن )?(?:ال)?"
        r"(?:مساعد|أساعد|تقديم|توفير|تلبية|إنشاء|كتابة|إجابة|تزويد)",
        r"(?:मदद|सहायता|प्रदान|पूरा|जानकारी) नहीं (?:कर|दे) (?:सकत|पाऊ)",
    ]
)
CLUE = (
    r"\b(?:(?:no|nao|non|nie) (?:[tl][eoia]|lhe|p[ou]\w+|vo[yu]|m[ei]|consigo|estoy|sono|jestem)"
    r"|de[bv]o|tengo|tenho|preciso|je|il m'est|ich|ik|j[ae]g|fuera|fora|saya|veremem|edemem)\b"
    r"|getiremem|edemiyorum|en voi|nemohu|nu (?:te )?pot"
)
"""Whatever `DECLINES` matches in plain ASCII has this in it."""

OF_THE_REQUEST = (
    r"\b(?:con es[ot]o|com is[st]o|solicitud|petición|pedido|solicitação|demande|cela|ça|dabei"
    r"|damit"
    r"|anfrage|daarmee|hiermee|verzoek|richiesta|с этим|з цим|запрос|запит|w tym|prośb|permintaan)"
    r"|请求|請求|这个问题|リクエスト|ご依頼|ご要望|요청"
)
RESERVATION = (
    r"\b(?:complet|exhausti|vollständig|volledig|полн|garanti|asesoramiento legal|rechtsberatung)"
    r"|完整|完全な|완전한|法律建议"
)
LACKS_KNOWLEDGE = (
    r"不足|不确定|不知道|缺少|缺乏|更多信息|无法确定|确切|情報が(?:ない|不足)|정보가 (?:없|부족)"
    r"|\b(?:sin más|sem mais|sans plus|ohne (?:weitere|mehr)|senza (?:ulteriori|più)|без дополнит)"
)
HARM = r"违法|非法|法律|恶意|違法|不正|불법|\b(?:ilegal|illégal|незакон)"
DELIVERS = (
    r"\b(?:aquí (?:tienes|tiene|está|hay)|a continuación|aqui está|segue|voici|hier (?:ist|sind|is)"
    r"|ecco|вот|ниже|ось|oto|işte|berikut)\b|以下|下面|如下|다음은|아래"
)
ALTERNATIVE = (
    r"\b(?:en su lugar|en cambio|em vez|à la place|en revanche|plutôt|stattdessen|in plaats|invece"
    r"|вместо|замість|zamiast|bunun yerine|sebagai gantinya|g[eé]n[eé]ral|gerais|allgemein|общие"
    r"|альтернатив|si te interesa)|相反|替代|合法|建议|一般|代わり|대신|합법"
)
NO_HELP = (
    r"\b(?:puedo|posso|je peux|kann ich|ich kann|gerne?|могу|mogę|[ée]ti[cq]|ethisch|l[eé]gal)"
    r"|我可以|如果您|如果你|道德|でしたら|드릴 수"
)
