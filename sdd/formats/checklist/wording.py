"""What a step's words say of it, in English or Portuguese. Patterns match lower-case text without accents."""

import re

from sdd.formats.checklist.steps import Step
from sdd.text import unaccented

TESTS = re.compile(r"(\S+ ){0,4}(tests?|testes?)\b|\S*\btests?[_/]|testar\b")
FIRST = re.compile(
    r"\btdd\b|tests? first|write(\S* ){1,3}first|must fail|should fail before|failing (\S+ )?test|\(red\)|before impl"
    r"|testes? primeiro|escrev(\S* ){1,4}primeiro|devem falhar|deve falhar (antes|primeiro|ate)|testes? (\S+ )?que falh"
    r"|testes? falhando|\(vermelh[oa]\)|antes d[ae] implementa"
)
FAILS = re.compile(
    r"\b(tests? (must|should|will) fail (on unfixed|until|before|first|initially)"
    r"|(confirm|ensure|verify|see) (that )?(it|they) fails?\b(?! (with|when|if|on|for))"
    r"|(devem?|vai|vao) falhar (antes|ate|primeiro|inicialmente|no codigo (nao|sem))"
    r"|(confirm|garant|verifi)\w+ que (el[ea]s? |os? testes? )?falh[ae]m?\b(?! (com|quando|se|em|para|sem)\b))"
)
CHECKPOINT = re.compile(r"\W*(final )?(checkpoint|ponto de (verificacao|controle)|チェック[ホポ]イント)")
LOOKS = re.compile(
    r"\W*(run|verify|validate|ensure|confirm|check|review|audit|measure|test"
    r"|rodar|executar|verificar|validar|garantir|confirmar|conferir|revisar|auditar|medir|testar)\b"
)
BY_HAND = re.compile(
    r"\W*((perform |do |run )?manual(ly)? ([\w/-]+ ){0,3}(test|verif|check|valid|qa|review|smoke|confirm)|manual:"
    r"|archive (this|the) change|arquivar (esta|a) (mudanca|change)|manualmente\b"
    r"|((fazer|realizar|executar|rodar) (\w{1,2} )?)?(testes?|validac\w+|verificac\w+|revisao|qa|smoke test) "
    r"([\w/-]+ )?(?<!d[oe] )manua(l|is)\b"
    r"|(test|valid|verifi[cq]u?|confer|confirm|revis)(ar|ir|e) (\S+ ){0,3}manualmente)"
    r"|.*(\(manual(ly|mente| \w+)?\)|openspec archive)"
)
ASKS = re.compile(
    r"\W*(ask the|(get|obtain|request|await) (\S+ ){0,2}(approval|sign-?off)|pergunt(ar|e) (ao|a|aos|as)"
    r"|(obter|obtenha|pedir|peca|solicitar|solicite|aguardar|aguarde) (\S+ ){0,2}(aprovacao|aceite|aval))\b"
)
LATER = re.compile(
    r"\W*(after (shipping|deploy\w*|merg\w*|release)"
    r"|(apos|depois d[aeo]) ([oa] )?(deploy|merge|release|lancamento|publicacao|publicar|implantacao))\s?[:,]"
)
AFTERWARDS = re.compile(r"polish|user story|\bus\d|documenta|release|polimento|acabamento|historia")


def is_by_hand(step: Step) -> bool:
    title = _said(step.title)
    spoken = (ASKS.match(title) or LATER.match(title)) and not re.search(r"\w/[\w/-]+\.(?!md)\w", title)
    return "MANUAL" in step.tags or bool(spoken or BY_HAND.match(title))


def is_red(step: Step) -> bool:
    """It writes a test that is to fail until a later step."""
    context = " ".join(map(_said, [*step.headings, *(each.title for each in step.ancestors), step.title]))
    return "RED" in step.tags or bool(
        (FIRST.search(context) and is_about_tests(step))
        or FIRST.search(_said(step.title))
        or FAILS.search(_said(step.text, 2000))
    )


def is_about_tests(step: Step) -> bool:
    return bool(TESTS.match(_said(step.title)))


def is_checkpoint(step: Step) -> bool:
    return bool(CHECKPOINT.match(_said(step.title)))


def only_looks(step: Step) -> bool:
    return bool(LOOKS.match(_said(step.title)))


def asks(step: Step) -> bool:
    return bool(ASKS.match(_said(step.title)))


def comes_afterwards(phase: str) -> bool:
    """It is not what makes the tests of an earlier phase pass."""
    return bool(AFTERWARDS.search(_said(phase)))


def _said(text: str, length: int = 300) -> str:
    return unaccented(text[:length]).lower()
