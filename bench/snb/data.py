"""Seeded data with the benchmark's entities, in about the numbers of its scale factor 1.

This is not LDBC's generator. Posts and comments are one type, Message, as neither engine has
inheritance, and times are integers of milliseconds.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.workload import Table

Ids = NDArray[np.int64]

SEED = 11
DAY = 86_400_000
START = 1_262_304_000_000
END = START + 1095 * DAY
COUNTRIES, CITIES, ORGANISATIONS, COMPANIES, TAGS, TAG_CLASSES = 111, 1343, 7955, 1575, 16080, 71
THREAD_DEPTH = 6


def edge(name: str, source: str, target: str, **properties: str) -> Table:
    return Table(name, properties, (source, target))


def node(name: str, /, **properties: str) -> Table:
    return Table(name, {"id": "I64", **properties})


TABLES = {
    table.name: table
    for table in [
        node(
            "Person",
            firstName="String",
            lastName="String",
            gender="String",
            birthday="I64",
            creationDate="I64",
            locationIP="String",
            browserUsed="String",
        ),
        node(
            "Message",
            isPost="Bool",
            creationDate="I64",
            locationIP="String",
            browserUsed="String",
            content="String",
            length="I32",
        ),
        node("Forum", title="String", creationDate="I64"),
        node("Place", name="String", kind="String"),
        node("Organisation", name="String", kind="String"),
        node("Tag", name="String"),
        node("TagClass", name="String"),
        edge("Knows", "Person", "Person", creationDate="I64"),
        edge("LivesIn", "Person", "Place"),
        edge("HasInterest", "Person", "Tag"),
        edge("WorkAt", "Person", "Organisation", workFrom="I32"),
        edge("StudyAt", "Person", "Organisation", classYear="I32"),
        edge("Likes", "Person", "Message", creationDate="I64"),
        edge("HasCreator", "Message", "Person"),
        edge("ReplyOf", "Message", "Message"),
        edge("HasTag", "Message", "Tag"),
        edge("SentFrom", "Message", "Place"),
        edge("ContainerOf", "Forum", "Message"),
        edge("HasMember", "Forum", "Person", joinDate="I64"),
        edge("HasModerator", "Forum", "Person"),
        edge("ForumTag", "Forum", "Tag"),
        edge("BasedIn", "Organisation", "Place"),
        edge("IsPartOf", "Place", "Place"),
        edge("HasType", "Tag", "TagClass"),
        edge("IsSubclassOf", "TagClass", "TagClass"),
    ]
}


class Sizes:
    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.people = self.of(11_000)
        self.forums = self.of(110_347)
        self.posts = self.of(1_237_554)
        self.messages = self.posts + self.of(2_581_736)

    def of(self, count: int) -> int:
        return int(count * self.scale)


class Generator:
    def __init__(self, directory: Path, sizes: Sizes) -> None:
        self.directory = directory
        self.sizes = sizes
        self.random = np.random.default_rng(SEED)

    def write(self, table: str, *columns: NDArray[np.generic]) -> None:
        TABLES[table].write(self.directory, *columns)

    def uniform(self, limit: int, count: int) -> Ids:
        return self.random.integers(0, limit, count)

    def skewed(self, limit: int, count: int, power: float = 1.6) -> Ids:
        """The same ids are the popular ones in every table, scattered over the range."""
        ranks = (self.random.random(count) ** power * limit).astype(np.int64)
        return np.random.default_rng(limit).permutation(limit)[ranks]

    def dates(self, count: int) -> Ids:
        return self.random.integers(START, END, count)

    def labels(self, prefix: str, numbers: Ids) -> NDArray[np.str_]:
        return np.char.add(prefix, numbers.astype(str))

    def link(
        self, table: str, sources: Ids, targets: Ids, *ranges: tuple[int, int]
    ) -> tuple[Ids, Ids]:
        """Writes each pair once, with a random property in each range."""
        pairs = np.sort(sources << 32 | targets)
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        values = [self.random.integers(low, high, len(pairs)) for low, high in ranges]
        self.write(table, pairs >> 32, pairs & 0xFFFFFFFF, *values)
        return pairs >> 32, pairs & 0xFFFFFFFF

    def static_part(self) -> None:
        places = np.arange(COUNTRIES + CITIES)
        kinds = np.where(places < COUNTRIES, "country", "city")
        self.write("Place", places, self.labels("place-", places), kinds)
        self.link("IsPartOf", places[COUNTRIES:], self.skewed(COUNTRIES, CITIES))
        ids = np.arange(ORGANISATIONS)
        is_company = ids < COMPANIES
        kinds = np.where(is_company, "company", "university")
        self.write("Organisation", ids, self.labels("organisation-", ids), kinds)
        cities = COUNTRIES + self.uniform(CITIES, ORGANISATIONS)
        self.link(
            "BasedIn", ids, np.where(is_company, self.skewed(COUNTRIES, ORGANISATIONS), cities)
        )
        tags, classes = np.arange(TAGS), np.arange(TAG_CLASSES)
        self.write("Tag", tags, self.labels("tag-", tags))
        self.write("TagClass", classes, self.labels("class-", classes))
        self.link("HasType", tags, self.skewed(TAG_CLASSES, TAGS))
        self.link("IsSubclassOf", classes[1:], (classes[1:] - 1) // 4)

    def people(self) -> None:
        count, of = self.sizes.people, self.sizes.of
        ids = np.arange(count)
        self.write(
            "Person",
            ids,
            self.labels("First", self.skewed(2000, count)),
            self.labels("Last", self.skewed(3000, count)),
            self.random.choice(["female", "male"], count),
            self.dates(count) - 30 * 365 * DAY,
            self.dates(count),
            self.labels("10.0.", self.uniform(65536, count)),
            self.labels("browser-", self.skewed(5, count)),
        )
        self.link("LivesIn", ids, COUNTRIES + self.skewed(CITIES, count))
        ends = np.sort(self.skewed(count, 2 * of(228_000)).reshape(2, -1), axis=0)
        first, second = ends[:, ends[0] != ends[1]]
        self.link("Knows", first, second, (START, END))
        self.link(
            "HasInterest", self.uniform(count, of(255_596)), self.skewed(TAGS, of(255_596), 4)
        )
        jobs, degrees = of(24_079), of(8_808)
        self.link("WorkAt", self.uniform(count, jobs), self.uniform(COMPANIES, jobs), (1999, 2013))
        schools = COMPANIES + self.uniform(ORGANISATIONS - COMPANIES, degrees)
        self.link("StudyAt", self.uniform(count, degrees), schools, (1999, 2013))

    def forums(self) -> tuple[Ids, Ids]:
        """Returns the memberships."""
        count, people, of = self.sizes.forums, self.sizes.people, self.sizes.of
        ids = np.arange(count)
        self.write("Forum", ids, self.labels("Group for topic ", ids), self.dates(count))
        self.link("HasModerator", ids, self.skewed(people, count))
        self.link("ForumTag", self.uniform(count, of(354_943)), self.skewed(TAGS, of(354_943), 4))
        joins = of(3_345_548)
        return self.link(
            "HasMember", self.skewed(count, joins), self.skewed(people, joins), (START, END)
        )

    def threads(self) -> tuple[Ids, Ids]:
        """Each message's date, and each comment's parent: a post, or a comment one level up."""
        posts, messages = self.sizes.posts, self.sizes.messages
        dates = np.sort(self.dates(posts))
        parents: list[Ids] = []
        above = 0
        for level in range(THREAD_DEPTH):
            left = messages - len(dates)
            count = left if level == THREAD_DEPTH - 1 else left // 2
            parents.append(np.sort(above + self.skewed(len(dates) - above, count)))
            above = len(dates)
            dates = np.concatenate([dates, dates[parents[-1]] + 1 + self.uniform(DAY, count)])
        return dates, np.concatenate(parents)

    def messages(self, forums: Ids, members: Ids) -> None:
        sizes = self.sizes
        ids = np.arange(sizes.messages)
        dates, parents = self.threads()
        words = self.labels("w", self.uniform(50_000, 100_000)).tolist()
        for part in np.array_split(ids, 12):
            starts = self.uniform(len(words) - 30, len(part)).tolist()
            lengths = (1 + self.random.random(len(part)) ** 3 * 25).astype(int).tolist()
            texts = [" ".join(words[i : i + n]) for i, n in zip(starts, lengths, strict=True)]
            self.write(
                "Message",
                part,
                np.where(part < sizes.posts, "true", "false"),
                dates[part],
                self.labels("10.0.", self.uniform(65536, len(part))),
                self.labels("browser-", self.skewed(5, len(part))),
                np.array(texts, dtype=object),
                np.array([len(text) for text in texts]),
            )
        posted = self.uniform(len(forums), sizes.posts)
        self.link("ContainerOf", forums[posted], ids[: sizes.posts])
        self.link(
            "HasCreator", ids, np.append(members[posted], self.skewed(sizes.people, len(parents)))
        )
        self.link("ReplyOf", ids[sizes.posts :], parents)
        self.link("SentFrom", ids, self.skewed(COUNTRIES, sizes.messages))
        tags, likes = sizes.of(3_961_491), sizes.of(3_250_038)
        self.link("HasTag", self.uniform(sizes.messages, tags), self.skewed(TAGS, tags, 4))
        liked = self.skewed(sizes.messages, likes, 3)
        self.link("Likes", self.skewed(sizes.people, likes), liked, (START, END))


def generate(directory: Path, sizes: Sizes) -> None:
    generator = Generator(directory, sizes)
    generator.static_part()
    generator.people()
    generator.messages(*generator.forums())
