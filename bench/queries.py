"""CSV load and seven warm queries on a skewed graph, beside LadybugDB and Kuzu.

At scale 1 there are 1M people and 10M edges. Start nodes include the largest hubs.
"""

import resource
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.comparison import Comparison, argument_parser
from harness.workload import Parameters, Query, Table, cached

PERSON = Table(
    "Person", {"id": "I64", "name": "String", "age": "I32", "city": "String", "score": "F64"}
)
KNOWS = Table("Knows", {}, ("Person", "Person"))
EDGES_PER_PERSON = 10
CITIES = 200
SEED = 3


def by_popularity(people: int, salt: int) -> NDArray[np.int64]:
    """All ids, in an order that says nothing about their place in the file."""
    return np.random.default_rng([SEED, salt]).permutation(people)


def generate(directory: Path, people: int) -> None:
    random = np.random.default_rng(SEED)
    ids = np.arange(people)
    names = np.char.add("person-", random.integers(0, 10**9, people).astype(str))
    cities = np.char.add("city-", (random.random(people) ** 2 * CITIES).astype(int).astype(str))
    PERSON.write(
        directory,
        ids,
        names,
        random.integers(18, 90, people),
        cities,
        random.random(people).round(4),
    )

    # Both degrees follow power laws. No pair comes twice, and there are no self-loops.
    wanted = people * EDGES_PER_PERSON
    drawn = wanted * 51 // 50
    sources = by_popularity(people, 1)[(random.random(drawn) ** 2 * people).astype(int)]
    targets = by_popularity(people, 2)[(random.random(drawn) ** 3 * people).astype(int)]
    pairs = np.sort((sources * people + targets)[sources != targets])
    pairs = random.permutation(pairs[np.diff(pairs, prepend=-1) != 0])[:wanted]
    KNOWS.write(directory, pairs // people, pairs % people)


def queries(people: int) -> list[Query]:
    random = np.random.default_rng(SEED + 1)

    def starts(count: int) -> list[Parameters]:
        hubs = by_popularity(people, 1)[[0, 10, 100]]
        return [{"id": int(one)} for one in [*random.integers(0, people, count - len(hubs)), *hubs]]

    ages: list[Parameters] = [{"age": age} for age in (25, 35, 45, 55, 65)]
    start = "MATCH (a:Person {id: $id})"
    return [
        Query(
            "key",
            "query q($id: I64) { match { $a: Person { id: $id } } return { $a.name, $a.age } }",
            [f"{start} RETURN a.name, a.age"],
            starts(200),
        ),
        Query(
            "hop1",
            """query q($id: I64) { match { $a: Person { id: $id }  $a knows $b }
                 return { $b.id, $b.name } }""",
            [
                f"{start}-[:Knows]->(b) RETURN b.id, b.name",
                f"{start}-[:Knows*1..1]->(b) RETURN b.id, b.name",
            ],
            starts(100),
            ordered=False,
        ),
        Query(
            "hop2",
            """query q($id: I64) { match { $a: Person { id: $id }  $a knows $b  $b knows $c }
                 return { count(distinct $c) } }""",
            [
                f"{start}-[:Knows]->()-[:Knows]->(c) RETURN count(DISTINCT offset(ID(c)))",
                f"{start}-[:Knows*2..2]->(c) RETURN count(DISTINCT offset(ID(c)))",
                f"{start}-[:Knows*2..2]->(c) RETURN count(DISTINCT c.id)",
            ],
            starts(50),
        ),
        Query(
            "hop3",
            """query q($id: I64) {
                 match { $a: Person { id: $id }  $a knows $b  $b knows $c  $c knows $d }
                 return { count(distinct $d) } }""",
            [
                f"{start}-[:Knows*3..3]->(d) RETURN count(DISTINCT offset(ID(d)))",
                f"{start}-[:Knows]->()-[:Knows]->()-[:Knows]->(d)"
                " RETURN count(DISTINCT offset(ID(d)))",
                f"{start}-[:Knows]->()-[:Knows]->(c) WITH DISTINCT c MATCH (c)-[:Knows]->(d)"
                " RETURN count(DISTINCT offset(ID(d)))",
            ],
            starts(30),
        ),
        Query(
            "group",
            """query q($age: I32) { match { $p: Person  $p.age > $age }
                 return { $p.city, count($p) as people, avg($p.score) as score } }""",
            ["MATCH (p:Person) WHERE p.age > $age RETURN p.city, count(*), avg(p.score)"],
            ages,
            ordered=False,
        ),
        Query(
            "top10",
            """query q($age: I32) { match { $b: Person  $b.age != $age  $a knows $b }
                 return { $b.id, count($a) as fans } order { fans desc, $b.id } limit 10 }""",
            [
                "MATCH (:Person)-[:Knows]->(b:Person) WHERE b.age <> $age"
                " RETURN b.id, count(*) AS fans ORDER BY fans DESC, b.id LIMIT 10",
                "MATCH (b:Person) WHERE b.age <> $age"
                " RETURN b.id, COUNT { MATCH (b)<-[:Knows]-() } AS fans"
                " ORDER BY fans DESC, b.id LIMIT 10",
            ],
            ages[:3],
        ),
        Query(
            "negation",
            """query q($age: I32) { match { $p: Person  $p.age > $age  not { $_ knows $p } }
                 return { count($p) } }""",
            [
                "MATCH (p:Person) WHERE p.age > $age AND NOT EXISTS { MATCH (p)<-[:Knows]-() }"
                " RETURN count(*)",
                "MATCH (p:Person) WHERE p.age > $age WITH count(*) AS everyone"
                " MATCH (p:Person)<-[:Knows]-() WHERE p.age > $age"
                " WITH everyone, count(DISTINCT p.id) AS known RETURN everyone - known",
            ],
            ages[::2],
        ),
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cap-gib", type=int, help="limit the memory of each engine's process")
    options = parser.parse_args()
    people = int(1_000_000 * options.scale)
    data = cached(f"people-{people}", lambda directory: generate(directory, people))
    workload = queries(people)
    if options.cap_gib:
        resource.setrlimit(resource.RLIMIT_DATA, (options.cap_gib << 30, options.cap_gib << 30))
    with closing(Comparison(options, data, workload)) as comparison:
        comparison.load([PERSON, KNOWS])
        comparison.run_queries()


if __name__ == "__main__":
    main()
