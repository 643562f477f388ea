"""A consistent snapshot of a project, with its stored articles and annotations converted to a corpus."""

import sqlite3
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from verbalize.common.serialization import compute_digest
from verbalize.data.annotations import Annotation, apply_annotations
from verbalize.data.corpus import ArticlePool, Corpus, Row, build_article_pool, build_corpus, get_article_key
from verbalize.data.labels import Label, count_classes
from verbalize.training.config import ClassifierConfig
from verbalize.training.corpus_terms import attach_corpus_terms, select_term_texts
from verbalize.workspace import records
from verbalize.workspace.history import Revision, read_revisions
from verbalize.workspace.label_map import ClassIds, LabelMap
from verbalize.workspace.project import Project
from verbalize.workspace.records import StoredArticle, StoredFile


@dataclass(frozen=True, eq=False)
class FileContents:
    """What a project's files hold. It does not depend on the classes, so it is read once for each files revision."""

    articles: dict[StoredFile, list[StoredArticle]]
    database_path: Path
    """The database that has the articles' other cells and their search index."""

    @cached_property
    def pool(self) -> ArticlePool:
        return build_article_pool(
            Row(article.fields, None, file.name, article.row_number)
            for file, articles in self.articles.items()
            if file.role != "test"
            for article in articles
        )

    @cached_property
    def term_texts(self) -> tuple[str, ...]:
        test_files = (articles for file, articles in self.articles.items() if file.role == "test")
        return select_term_texts(self.pool, (article.fields for articles in test_files for article in articles))

    @cached_property
    def labelled(self) -> list[tuple[StoredFile, StoredArticle]]:
        """Every test row, and the labelled training rows, except those that a later file has relabelled."""
        pairs = [
            (file, article)
            for file, articles in self.articles.items()
            for article in articles
            if article.class_ids is not None or file.role == "test"
        ]
        replacing_ids = {
            (file.role == "test", article.key): file.id or 0
            for file, article in pairs
            if file.replaces_labels and article.class_ids is not None
        }
        return [
            (file, article)
            for file, article in pairs
            if (file.id or 0) >= replacing_ids.get((file.role == "test", article.key), 0)
        ]

    @cached_property
    def replacement_times(self) -> dict[str, float]:
        """By article key, when a file last relabelled it. Earlier annotations no longer apply."""
        return {
            article.key: file.created_at
            for file, article in self.labelled
            if file.replaces_labels and file.role != "test"
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class ProjectState:
    project: Project
    name: str
    stored_previous_revision: Revision | None
    revision: Revision
    """As stored. Its configuration lacks the corpus terms that `config` has."""
    next_revision: Revision | None
    files_revision: int
    annotations_revision: int
    target_precision: float | None
    contents: FileContents
    annotation_log: list[Annotation]
    file_key: str = ""
    """Set in a state that is scoped to a predicted file, whose rows and labels then replace the project's."""

    @classmethod
    def load(cls, project: Project) -> ProjectState:
        with project.open_transaction() as connection:
            query = "SELECT name, files_revision, annotations_revision, target_precision FROM project"
            name, files_revision, annotations_revision, target_precision = connection.execute(query).fetchone()
            previous_revision, revision, next_revision = read_revisions(connection)
            return cls(
                project=project,
                name=name,
                stored_previous_revision=previous_revision,
                revision=revision,
                next_revision=next_revision,
                files_revision=files_revision,
                annotations_revision=annotations_revision,
                target_precision=target_precision,
                contents=_load_contents(project, connection),
                annotation_log=records.read_annotations(connection),
            )

    @cached_property
    def config(self) -> ClassifierConfig:
        return self.attach_terms(self.revision.config)

    @cached_property
    def previous_revision(self) -> Revision | None:
        revision = self.stored_previous_revision
        return revision and replace(revision, config=self.attach_terms(revision.config))

    @cached_property
    def label_map(self) -> LabelMap:
        return LabelMap.from_config(self.revision.config)

    @property
    def class_ids(self) -> ClassIds:
        return self.label_map.class_ids

    @property
    def articles_revision(self) -> tuple[int, int]:
        return self.files_revision, self.annotations_revision

    @property
    def files(self) -> list[StoredFile]:
        return list(self.contents.articles)

    @property
    def has_articles(self) -> bool:
        return bool(self.contents.pool.keys)

    @property
    def text_columns(self) -> tuple[str, ...]:
        """Those of the first labelled file, or else of the first unlabelled one, as the commands choose."""
        files = sorted(self.files, key=lambda file: records.ROLES.index(file.role))
        return files[0].text_columns if files else ()

    @property
    def uploaded(self) -> Corpus:
        """The corpus of the files alone, without annotations."""
        return _build_uploaded(self.contents, self.label_map)[0]

    @cached_property
    def annotations(self) -> dict[str, Annotation]:
        """The annotation in force for each article key. One whose class is deleted is inactive until undo."""
        replacement_times = self.contents.replacement_times
        return {
            annotation.key: annotation
            for annotation in self.annotation_log
            if (annotation.class_ids is None or self.get_label(annotation.class_ids) is not None)
            and annotation.sampling != "second_opinion"
            and annotation.created_at >= replacement_times.get(annotation.key, 0)
        }

    @cached_property
    def corpus(self) -> Corpus:
        uploaded, unlabelled_keys = _build_uploaded(self.contents, self.label_map)
        labels = {
            key: (label, annotation.sampling)
            for key, annotation in self.annotations.items()
            if (label := self.get_label(annotation.class_ids)) is not None
        }
        return apply_annotations(uploaded, unlabelled_keys, labels) if labels else uploaded

    @cached_property
    def test_digest(self) -> str:
        """Identifies the test rows and their labels. Empty if there are none."""
        test = self.corpus.test
        return compute_digest([list(map(get_article_key, test.articles)), test.labels]) if test else ""

    def attach_terms(self, config: ClassifierConfig) -> ClassifierConfig:
        """Return a stored or edited configuration with the terms of the project's training articles."""
        return attach_corpus_terms(config, self.contents.term_texts if config.uses_whole_words else ())

    def get_label(self, class_ids: frozenset[str] | None) -> Label | None:
        return self.label_map.get_label(class_ids)

    def get_class_index(self, class_ids: frozenset[str] | None) -> int | None:
        """Return the index of the class that has one of `class_ids`. For a stored label, use `get_label`."""
        indices = self.label_map.class_indices
        return min((indices[class_id] for class_id in class_ids or () if class_id in indices), default=None)

    def count_labels(self, class_index: int) -> int:
        return count_classes(self.list_labels())[class_index]

    def list_labels(self) -> list[Label]:
        """Return the labels of the training, audit and test articles."""
        return [*self.corpus.labelled.labels, *self.corpus.audit.labels, *self.uploaded.test.labels]


@dataclass
class _CacheEntry:
    contents: FileContents
    lock: threading.Lock = field(default_factory=threading.Lock)


@lru_cache(maxsize=4)
def _get_cache_entry(project: Project) -> _CacheEntry:
    return _CacheEntry(FileContents({}, project.database_path))


def _load_contents(project: Project, connection: sqlite3.Connection) -> FileContents:
    """Read only the files that are not in memory. A file's rows never change, and its id is never reused."""
    files, entry = records.read_files(connection), _get_cache_entry(project)
    with entry.lock:
        cached = entry.contents.articles
        if files != list(cached):
            entry.contents = FileContents(
                {file: cached.get(file) or list(records.read_articles(connection, file)) for file in files},
                project.database_path,
            )
        return entry.contents


@lru_cache(maxsize=4)
def _build_uploaded(contents: FileContents, label_map: LabelMap) -> tuple[Corpus, list[str]]:
    """Return the corpus, and the keys of its unlabelled articles."""

    def select_rows(*, is_test: bool) -> Iterator[Row]:
        for file, article in contents.labelled:
            if (file.role == "test") == is_test:
                yield Row(article.fields, label_map.get_label(article.class_ids), file.name, article.row_number)

    corpus = build_corpus(list(select_rows(is_test=False)), list(select_rows(is_test=True)), pool=contents.pool)
    return corpus, contents.pool.exclude_examples(corpus.labelled, corpus.test).keys
