"""The allowed values of each setting, and the default models and templates."""

LANGUAGES = {"en": "English", "fr": "French", "it": "Italian"}
TASKS = {"topic": "Topic", "sentiment": "Sentiment", "stance": "Stance", "intent": "Intent", "entity": "Entity type"}
RECIPES = ("finetune", "quick", "paper")
VERBALIZERS = {
    "maven": "MaVEN",
    "manual": "Manual",
    "soft": "Soft (WARP)",
    "auto": "Auto (PETAL)",
    "auto-maven": "Auto + MaVEN",
    "npprompt": "NPPrompt",
}
NEIGHBOUR_SOURCES = {"words": "Whole words and phrases", "tokens": "The model's tokens, as in the paper"}
MODELS = {
    "en": (
        "FacebookAI/roberta-base",
        "FacebookAI/roberta-large",
        "answerdotai/ModernBERT-base",
        "distilbert/distilroberta-base",
    ),
    "fr": ("FacebookAI/xlm-roberta-base", "almanach/camembert-base", "almanach/camembert-large"),
    "it": ("FacebookAI/xlm-roberta-base", "Musixmatch/umberto-commoncrawl-cased-v1", "colinglab/BureauBERTo"),
}
MEAN_POOLED_MODELS = frozenset(
    f"sentence-transformers/{name}"
    for name in ("all-mpnet-base-v2", "all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2")
)
NONE_OF_THESE = "None of these"
_FALLBACK_NAMES = {
    "en": "none of these;none of the above;other;others;none;misc;miscellaneous;out of scope;off topic;off-topic",
    "fr": "autre;autres;autre(s);divers;aucun;aucune;aucun de ceux-ci;aucune de ces catégories;hors sujet",
    "it": "altro;altri;altre;varie;nessuno;nessuna;nessuno di questi;nessuna di queste;fuori tema",
    "de": "sonstiges;sonstige;andere;anderes",
    "es": "otro;otros;otra;otras;ninguno",
    "nl": "overig;overige;anders",
    "pt": "outro;outros;outra;outras;nenhum",
}
DEFAULT_K = 15
MAX_TOKENS = 128
PASSAGES = 8
STUDENT_ROWS = 4000
STUDIES = {
    "verbalizers": "Verbalizers, and whether more labels would help",
    "neighbours": "Number of neighbours",
    "spaces": "Embedding spaces",
    "automatic": "Automatic words, with and without neighbours",
    "lists": "Class names against a word list",
    "models": "One model against another",
    "removal": "Removing each class's added words",
}
STUDY_RECIPES = ("none", "finetune", "paper")

_TEMPLATES = {
    ("en", "topic"): (
        "{mask} news: {text}",
        "{text} This topic is about {mask}.",
        "[Category: {mask}] {text}",
        "[Topic: {mask}] {text}",
    ),
    ("en", "sentiment"): (
        "{text} It was {mask}.",
        "{text} All in all, it is {mask}.",
        "{text} My opinion is {mask}.",
        "A {mask} review: {text}",
    ),
    ("en", "stance"): (
        "{text} I am {mask} it.",
        "{text} The author is {mask} this.",
        "{text} My opinion is {mask}.",
        "{text} This is about {mask}.",
    ),
    ("en", "intent"): (
        "{text} I need help with {mask}.",
        "{text} This request is about {mask}.",
        "[Topic: {mask}] {text}",
        "{mask} question: {text}",
    ),
    ("en", "entity"): (
        "{text} In this sentence, {entity} is a {mask}.",
        "{text} {entity} is the name of the {mask}.",
        "{text} {entity} or any other {mask}.",
        "{text} The {mask} {entity}.",
    ),
    ("fr", "topic"): (
        "Nouvelle {mask}: {text}",
        "Actualité {mask}: {text}",
        "{mask}: {text}",
        "[Catégorie: {mask}] {text}",
    ),
    ("fr", "sentiment"): (
        "{text} C'était {mask}.",
        "{text} En somme, c'est {mask}.",
        "{text} Mon avis est {mask}.",
        "Un avis {mask}: {text}",
    ),
    ("fr", "stance"): (
        "{text} Je suis {mask}.",
        "{text} L'auteur est {mask} cette idée.",
        "{text} Mon avis est {mask}.",
        "{text} Sujet: {mask}.",
    ),
    ("fr", "intent"): (
        "{text} J'ai besoin d'aide pour {mask}.",
        "{text} Objet de la demande: {mask}.",
        "[Sujet: {mask}] {text}",
        "Question {mask}: {text}",
    ),
    ("fr", "entity"): (
        "{text} Dans cette phrase, {entity} est un exemple de {mask}.",
        "{text} {entity} est un nom de {mask}.",
        "{text} {entity} ou tout autre {mask}.",
        "{text} {mask}: {entity}.",
    ),
    ("it", "topic"): (
        "{text} Questo documento parla di {mask}.",
        "Notizie di {mask}: {text}",
        "{mask}: {text}",
        "[Categoria: {mask}] {text}",
    ),
    ("it", "sentiment"): (
        "{text} È stato {mask}.",
        "{text} Insomma, è {mask}.",
        "{text} Il mio giudizio è {mask}.",
        "Un parere {mask}: {text}",
    ),
    ("it", "stance"): (
        "{text} Io sono {mask}.",
        "{text} L'autore è {mask} questa idea.",
        "{text} Il mio giudizio è {mask}.",
        "{text} Argomento: {mask}.",
    ),
    ("it", "intent"): (
        "{text} Ho bisogno di aiuto per {mask}.",
        "{text} Oggetto della richiesta: {mask}.",
        "[Argomento: {mask}] {text}",
        "Domanda su {mask}: {text}",
    ),
    ("it", "entity"): (
        "{text} In questa frase, {entity} è un esempio di {mask}.",
        "{text} {entity} è un nome di {mask}.",
        "{text} {entity} o qualsiasi altra {mask}.",
        "{text} {mask}: {entity}.",
    ),
}

_CLASS_PROMPTS = {
    "en": ("This text is about {}.", "{} news", "This is a {}."),
    "fr": ("Ce texte parle de {}.", "Actualité {}", "C'est un {}."),
    "it": ("Questo testo parla di {}.", "Notizie di {}", "È un {}."),
}

_HYPOTHESES = {"en": "This text is {}.", "fr": "Ce texte est {}.", "it": "Questo testo è {}."}

# For any other language: punctuation only.
_FALLBACK_TEMPLATES = ("{mask}: {text}", "[{mask}] {text}", "{text} ({mask})", "{text} #{mask}")
_FALLBACK_ENTITY_TEMPLATES = (
    "{text} {entity} ({mask})",
    "{text} {mask}: {entity}",
    "{text} {entity} = {mask}",
    "{text} [{mask}] {entity}",
)


def get_default_templates(language: str, task: str) -> tuple[str, ...]:
    return _TEMPLATES.get((language, task), _FALLBACK_ENTITY_TEMPLATES if task == "entity" else _FALLBACK_TEMPLATES)


def get_fallback_names(language: str) -> list[str]:
    """Return the label keys of the names that make a class the fallback class: in `language`, and in English."""
    return [name for code in dict.fromkeys(("en", language[:2])) for name in _FALLBACK_NAMES.get(code, "").split(";")]


def get_default_model(language: str) -> str:
    return get_offered_models(language)[0]


def get_offered_models(language: str) -> tuple[str, ...]:
    return MODELS.get(language, ("FacebookAI/xlm-roberta-base",))


def get_default_sentence_model(language: str) -> str:
    name = "all-mpnet-base-v2" if language == "en" else "paraphrase-multilingual-MiniLM-L12-v2"
    return f"sentence-transformers/{name}"


def get_default_nli_model(language: str) -> str:
    name = "deberta-v3-base-zeroshot-v2.0" if language == "en" else "mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
    return f"MoritzLaurer/{name}"


def get_word_model(sentence_model: str) -> str:
    """Return the model that embeds whole-word neighbours. MiniLM replaces the far slower English default."""
    return get_default_student_model("en") if sentence_model == get_default_sentence_model("en") else sentence_model


def get_default_student_model(language: str) -> str:
    return "sentence-transformers/all-MiniLM-L6-v2" if language == "en" else get_default_sentence_model(language)


def get_hypothesis_template(language: str, task: str) -> str:
    """Return a format string that turns the name of a class with no definition into an NLI hypothesis."""
    return _HYPOTHESES.get(language, "{}") if task == "stance" else get_class_prompts(language, task)[:2][-1]


def get_class_prompts(language: str, task: str) -> tuple[str, ...]:
    """Return format strings that turn a class name into sentences for the sentence model to embed."""
    if language not in _CLASS_PROMPTS:
        return ("{}",)
    about, news, instance = _CLASS_PROMPTS[language]
    return {"topic": ("{}", about, news, instance), "entity": ("{}", instance)}.get(task, ("{}", about))
