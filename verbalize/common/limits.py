"""Size limits. Input that exceeds one is rejected before it is processed."""

from verbalize.common.errors import VerbalizeError

MAX_FILE_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 1024 * 2**20
MAX_CLASSIFIER_BYTES = 16 * 2**30
MAX_REQUEST_BYTES = 10 * 2**20
MAX_REQUEST_TEXTS = 1000
MAX_PROJECT_BYTES = 64 * 2**30
MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
MAX_CELL_CHARACTERS = 1_000_000
MAX_SHEET_CELLS = 25_000_000
MAX_MEMBERS = 50_000
MAX_PDF_PAGES = 10_000
MAX_XLSX_ROWS = 1_048_575
MAX_XLSX_CELL_CHARACTERS = 32_767
MAX_CLASSES = 300
MAX_WORDS_PER_CLASS = 500
MAX_NAME_CHARACTERS = 200
MAX_NOTES_CHARACTERS = 5000
MAX_NEIGHBOURS = 50
MAX_WORD_WEIGHT = 1000
MIN_ADAPTATION_ROWS = 20
MAX_CACHE_BYTES = 10 * 2**30
MAX_TEMPLATES = 12
MAX_PASSAGES = 64
MAX_LIVE_UNLABELLED_ROWS = 10_000
MAX_VECTOR_WORDS = 500_000
MAX_VECTOR_DIMENSIONS = 2048
MAX_STUDENT_ROWS = 20_000
MIN_STUDENT_ROWS = 50
MAX_LABELLED_ROWS = 20_000
MAX_DUPLICATE_SEARCH_ROWS = 200_000


def check_limit(count: int, limit: int, description: str, remedy: str) -> None:
    if count > limit:
        raise VerbalizeError(
            f"Too many {description}: the limit is {limit:,}, and there are at least {count:,}. {remedy}"
        )
