"""The words that may stand around an option in a short reply, in many languages.

A sentence that has no other words can only be giving the speaker's own answer. So none of them may
deny, compare, count, or speak of someone else.
"""

import re

_ANSWERING = """
i i'd i'll it it's its that that's this my me myself mine for is be would will a an the with as to go
going say choose chose pick select give put rate answer rating response choice option score number
final so well oh ah hmm um ok okay sure personally honestly guess think here please thanks points stars
and but then therefore thus overall why your
ich würde sage sagen wähle wählen nehme gebe meine mein antwort antworte bewertung wahl nummer ist lautet
die eine für mich mit entscheide
yo diría digo que elijo elegiría escojo selecciono mi respuesta es sería la el opción número un una doy le
para mí estoy
eu diria escolho escolheria minha resposta é seria opção o um uma mim
je j' dirais dis choisis choisirais réponds ma mon réponse choix est serait c'est l'option le numéro note moi
pour suis
io direi scelgo mia risposta scelta è l'opzione opzione numero il sono
ik kies zou zeggen mijn antwoord keuze optie voor een
jag jeg väljer vælger velger skulle säga mitt mit svar är er alternativ
vastaus vastaukseni valitsen on vaihtoehdon
moja odpowiedź wybieram opcję moje odpověď volím vybírám odgovor válasz válaszom răspuns răspunsul meu aleg
я бы мой моя ответ отвечу выбираю выберу выбрал выбрала сказал сказала вариант оценка это відповідь обираю
η μου απάντηση απάντησή είναι επιλέγω το
benim cevap cevabım yanıt yanıtım seçenek seçiyorum derim
saya jawaban pilih memilih adalah pilihan opsi tôi chọn câu trả lời của là đáp án jibu langu
الإجابة إجابتي الجواب جوابي أختار اختار الخيار هي هو پاسخ من است התשובה תשובה שלי היא אני בוחר בוחרת
मेरा मैं उत्तर जवाब विकल्प है चुनता चुनती हूँ हूं আমার উত্তর
"""
# Harmless beside a number. Beside a label they may reach for a stronger one.
_EMPHASIS = """
definitely absolutely certainly clearly probably solid firm of course indeed
definitiv eindeutig klar wohl definitivamente claro probablemente sicuramente certainement
"""
# Their words alone would let in "I have 2" and "I'm 5".
_PHRASES = ("i'm going", "have to", "(?:on|for) this(?: one)?", "[-=]>")
# Scripts that do not set their words apart.
_UNSPACED = """
我 的 会 會 选择 選擇 选项 選項 选 選 答案 回答 答 评分 評分 是 为 為 给 給 打 分 第 项 项 号 觉得 认为
私 僕 わたし の は 答え 選択肢 選択 評価 番 です を に 選びます します と 思います
저는 제 나는 내 답변 대답 정답 답 선택 점수 은 는 을 를 번 점 입니다 합니다 하겠습니다 이에요 요
ฉัน ผม เลือก คำตอบ คําตอบ ตอบ คือ ข้อ ของ ครับ ค่ะ
"""
# With one of these, words that are otherwise unknown do not lead up to an answer.
_AGAINST = re.compile(
    r"\b(?:not|no|never|nor|but|except|maybe|perhaps|if|or|than|under|over|above|below|least|most|to|from"
    r"|at|by|in|since|have|am|was|age|aged|page|step|chapter|error|code|item|statement|question|q|example"
    r"|confidence|certainty|average|typical|others?|he|she|they|his|her|their|says?|said"
    r"|wife|husband|partner|mother|father|mum|mom|dad|sister|brother|son|daughter|friends?|i'm"
    r"|nicht|keine?|nie|niemals|als|unter|über|außer|frage|aussage|alter|habe|sagt"
    r"|nunca|não|menos|más|mais|tengo|tenho|dice|diz|pregunta|pergunta|edad|idade"
    r"|pas|jamais|moins|plus|sauf|dit|âge|non|mai|meno|più|domanda|ho|niet|geen|vraag|inte|ikke|ej|ei|ne|nem"
    r"|nu|değil|tidak|bukan|không|hindi|si|sio|pytanie|не|ни|нет|ні|больше|меньше|кроме|вопрос|δεν|όχι"
    r"|لا|ليس|لن|نه|לא)\b|n't|'s\b|नहीं|[不没沒非别別未他她妻夫问問题題]|ない|ません|아니|않|안 |ไม่"
)
_DOUBT = re.compile(r"[?¿<>≤≥≠~+±%$€£/|&❌❎✗✘🚫]|\.\.\.")
_WORD = re.compile(r"[^\W_](?:[\w'\u0900-\u0dff\u0e00-\u0e7f]*[\w\u0900-\u0dff\u0e00-\u0e7f])?")
_NUMBER_WORDS = """
zero one two three four five six seven eight nine ten
null eins zwei drei vier fünf sechs sieben acht neun zehn
cero uno dos tres cuatro cinco seis siete ocho nueve diez
zéro un deux trois quatre cinq six sept huit neuf dix
零 一 二 三 四 五 六 七 八 九 十
"""
NUMBER_OF_WORD = {
    word: number
    for line in _NUMBER_WORDS.strip().splitlines()
    for number, word in enumerate(line.split())
    if word != "null"  # in JSON, that is no answer
}

_PLAIN_WORDS = frozenset(_ANSWERING.casefold().split())
_ANY_WORDS = _PLAIN_WORDS | frozenset(_EMPHASIS.split())
_PHRASE = re.compile("|".join([*_PHRASES, *sorted(_UNSPACED.split(), key=len, reverse=True)]))
_MOST_WORDS = 12
_MOST_UNKNOWN_WORDS, _LONGEST_UNKNOWN_WORDS = 2, 30
_IDEOGRAPH = re.compile("[\u3040-\u9fff]")


def only_answers(around: str, allows_emphasis: bool) -> bool:
    """Whether the rest of a sentence, without its option, does no more than give an answer."""
    around = _PHRASE.sub(" ", around)
    words = _WORD.findall(around)
    known = _ANY_WORDS if allows_emphasis else _PLAIN_WORDS
    return len(words) <= _MOST_WORDS and known.issuperset(words) and not _DOUBT.search(around)


def leads_up(before: str) -> bool:
    """Whether this is a heading or a word or two, such as "I choose", in a language that is not listed."""
    words = _WORD.findall(before)
    most = _MOST_UNKNOWN_WORDS + before.rstrip().endswith(":")
    is_short = len(words) + len(_IDEOGRAPH.findall(before)) // 2 <= most
    if not is_short or len(before) > _LONGEST_UNKNOWN_WORDS:
        return False
    # In a listed language an answer would have been known, so "my sister: 5" is something else.
    return not (_AGAINST.search(before) or _DOUBT.search(before) or _PLAIN_WORDS.intersection(words))
