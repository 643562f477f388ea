"""Function words, which say nothing about a class."""

from functools import cache
from itertools import chain, islice

import wordfreq

# A language with no list here uses its most frequent words instead: few where they would be lost as neighbours.
_FREQUENT_WORD_COUNT, _ALL_LANGUAGES_WORD_COUNT = 60, 150
_FUNCTION_WORDS = {
    "en": """a about above across after again against ago all almost along already also although always am amid among
        amongst an and another any anybody anyone anything anywhere are around as at be because been before behind
        being below beneath beside besides between beyond both but by can cannot could despite did do does doing done
        down during each either else enough even ever every everybody everyone everything everywhere except few for
        from had has have having he hence her here hers herself him himself his how however i if in inside into is it
        its itself just least less ll many may me might more most much must my myself near neither never no nobody none
        nor not nothing now nowhere of off often on once one only onto or other others our ours ourselves out outside
        over own per quite rather re same several shall she should since so some somebody someone something sometimes
        somewhere still such than that the their theirs them themselves then there therefore these they this those
        though through throughout thus till to too toward towards under unless unlike until up upon us ve versus very
        via was we were what whatever when whenever where whereas wherever whether which while whilst who whoever whom
        whose why will with within without would yes yet you your yours yourself aren couldn didn doesn don hasn haven
        isn wasn wouldn""",
    "fr": """à afin ailleurs ainsi alors après assez au aucun aucune auprès auquel aussi autant autour autre autres aux
        avant avec avoir beaucoup bien ça car ce ceci cela celle celles celui cependant certain ces cet cette ceux
        chacun chaque chez combien comme comment concernant contre dans de dedans dehors déjà depuis derrière des dès
        dessous dessus devant devoir donc dont du duquel durant elle elles en encore enfin ensuite entre envers environ
        est et être eux faire hors ici il ils jamais je jusqu jusque la là laquelle le lequel les lesquelles lesquels
        leur leurs lors lorsqu lorsque lui ma mais malgré me même mes moi moins mon ne néanmoins ni non nos notre nous
        on ont ou où oui outre par parce parfois parmi partout pas pendant peu peut plus plusieurs plutôt pour pourquoi
        pourtant près presque puis puisqu puisque qu quand quant que quel quelle quelles quelqu quelque quelques quels
        qui quoi rien sa sans sauf se selon ses si sinon soi soit son sont sous souvent sur surtout ta tandis tant te
        tel telle tellement tes toi ton toujours tous tout toute toutefois toutes très trop tu un une vers via voici
        voilà vos votre vous y""",
    "it": """a abbastanza ad agli ai al alcuni alcuno all alla alle allo allora altro anche ancora anzi attraverso
        avere c che chi ci ciascuno ciò cioè circa codesto col colui come comunque con contro così cui da dagli dai dal
        dall dalla dalle dallo davanti degli dei del dell della delle dello dentro di dietro dopo dove dovere dunque
        durante e è ed egli ella entrambi entro essa esse essere essi esso fare fin finché fino forse fra fuori già gli
        i il in infatti inoltre insieme intorno invece io la le lei li lo loro lui ma mai me medesimo mediante meno
        mentre mi mio molto ne né negli nei nel nell nella nelle nello nemmeno nessuno niente noi non nonché nonostante
        nostro nulla o ogni ognuno oltre oppure ossia ovvero ovunque per perché perciò però pertanto più piuttosto poco
        poi poiché presso proprio pure qua qual qualche qualcosa qualcuno quale qualsiasi qualunque quando quanto quasi
        quel quell quello quest questo qui quindi se sé secondo sempre senza si sì sia soltanto sono sopra sotto spesso
        stare stesso su sua sue sugli sui sul sull sulla sulle sullo suo suoi tale tanto te ti tra tramite troppo tu
        tuo tuttavia tutto un una uno verso vi voi vostro""",
}


@cache
def get_function_words(language: str, frequent_count: int = _FREQUENT_WORD_COUNT) -> frozenset[str]:
    """Return the function words of `language`, in lower case, or those of every language if it is unknown."""
    if language in _FUNCTION_WORDS:
        return frozenset(_FUNCTION_WORDS[language].split())
    if language in wordfreq.available_languages("small"):
        return frozenset(list_frequent_words(language, frequent_count))
    return get_all_function_words()


@cache
def get_all_function_words() -> frozenset[str]:
    languages = wordfreq.available_languages("small")
    return frozenset().union(*(get_function_words(language, _ALL_LANGUAGES_WORD_COUNT) for language in languages))


def list_frequent_words(language: str, count: int) -> list[str]:
    """Return the `count` most frequent words, in order, or none for a language that wordfreq lacks."""
    path = wordfreq.available_languages("small").get(language)
    # Unlike top_n_list, this neither substitutes a related language nor keeps the whole list in memory.
    return list(islice(chain.from_iterable(wordfreq.read_cBpack(path)), count)) if path else []
