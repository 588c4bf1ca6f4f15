// GQ in brief. The tests compile each line that starts with "query" against the schema in
// tests/e2e/test_mcp_guide.py.
#include "mcp/guide_topics.h"

namespace omnigraph {
namespace {

constexpr std::string_view kReadsText =
    R"gq(A read is match, then perhaps where, then return, then perhaps order, limit and offset:
query q($since: I32, $n: I64 = 10) { match { $a: Author, $a wrote $b } where $b.year >= $since return { $a.name, count($b) as books } order { books desc } limit $n }
Declare each parameter, and key `params` without the $. Types: String (also for an enum), Bool, I32, I64, U32, U64, F32, F64, Date, DateTime, Json, Vector(n), [T]. T? may be left out.
Clauses of match, each of which sees the variables before it:
- $b: Book { year: 1999 } binds nodes. $_ is a nameless one. $b.@id is the id, which is the value of a one-property @key.
- $a wrote $b follows the edge type Wrote, spelt with a small first letter or in quotes. $a $e:wrote $b binds the edge, with its properties, @src and @dst. $a <cites> $b goes either way, and $a (wrote | edited) $b takes both types.
- A condition filters. not { ... } needs no match. optional { ... } gives nulls without one. let $x = ... names a value.
- from { match ... return ... } joins a subquery, whose columns become variables. It may use outer variables, to order and limit for each row, and a filter after it serves as HAVING. from union({ ... }, { ... }) joins several.
query q() { match { $a: Author, from { match { $a wrote $b } return { count($b) as n } } } where $n > 2 return { $a.name, $n } }
Conditions: = != < <= > >=, and, or, not, is null, is not null, in, not in, contains, starts_with, ends_with, matches(s, regex), exists { ... }. A comparison with a null value is not true.
Aggregates: count(x), count(*), count(distinct x), sum, avg, min, max, stddev, percentile(x, 0.5), collect. The other returned items are the group key. count { $a wrote $b } counts for each row.
Anything computed needs `as name`. return { $b } gives a whole node without its Vectors and Blobs, and return distinct { ... } drops repeats. Without order, the order is unspecified.
`explain query ...` gives the plan.)gq";

constexpr std::string_view kSearchText =
    R"gq(Filters on a String: search(f, q) has any word of q, by its stem and in any case; match_terms(f, terms(q, mode: all)) has all; phrase(f, q) has them side by side; fuzzy(f, q, 1) allows typos.
A ranking is the first order key, best first, and applies after the filters: bm25(f, q) by relevance, nearest(v, q) by distance, rrf(a, b) fuses two. The last two need a limit. Repeat the call in return for the score.
query q($words: String, $v: Vector(3)) { match { $b: Book } where $b.year > 2000 return { $b.title } order { rrf(nearest($b.embedding, $v), bm25($b.title, $words)) } limit 10 }
For a Vector with @embed, q may be a String if an embedding provider is configured. Writes do not fill such vectors.
To traverse from the best rows, or to rank by another row's vector, use a ranking as a relation over a population: bm25($all, f, q), nearest($all, v, q, k: 5), or rrf of several.
query q($words: String) { match { let $all = { match { $b: Book } return { $b } }, from bm25($all, $b.title, $words) as $score, $a wrote $b } return { $a.name, sum($score) as total } order { total desc } limit 5 })gq";

constexpr std::string_view kPathsText =
    R"gq(A hop range follows an edge type that joins a node type to itself. $a cites{1,3} $b gives each node whose shortest distance is 1 to 3; {1,} has no end, and {0,2} includes $a. $a cites{1,} $a finds the nodes on a cycle.
$a $p:cites{1,} $b also binds a shortest path, for length($p), nodes($p), nodes($p).title and edges($p).
In front of the clause: all shortest; cheapest, with `by weight` after it and cost($p); or trail, acyclic or walk for every path, up to a bound. After it, `every edge COND` and `every node COND` limit the search, with properties by their bare names.
query q($isbn: String) { match { $a: Book { isbn: $isbn }, cheapest $a $p:cites{1,} $b by weight every node year > 1990 } return { nodes($p).title as way, cost($p) as total } }
Algorithms are relations with a row for each node: from pagerank($x, cites) as $rank, and components or strong_components, which give a node that stands for the component. A population may come first. pagerank takes seeds, damping and iterations:
query q($isbn: String) { match { from pagerank($x, cites, seeds: { match { $s: Book { isbn: $isbn } } return { $s } }) as $rank } return { $x.title, $rank } order { $rank desc } limit 10 })gq";

constexpr std::string_view kValuesText =
    R"gq(Numbers: + - * / %, abs, floor, ceil, round, sqrt, exp, ln, log10, power, cast(x, F64). Integers divide without a fraction.
Strings: ||, concat, lower, upper, trim, length, left, right, substring(s, 1, n), split, replace, join.
Choices: if(c, a, b), case when c then a else b end, coalesce(a, b).
Times: date("2026-03-01"), datetime("2026-03-01T08:00:00Z"), now(), t + duration("PT60S"), t - u in milliseconds, date_trunc("month", t), date_part("week", t), year(t).
Lists: [1, 2], x in l, l[0], l[-1], l[1:3], a || b, size, distinct, sort, reverse, remove(l, x). from unnest(l) as $x gives a row for each element.
Json: j["a"][0] is a part, or null. It compares with plain values; to sort or compute, cast(j["n"], F64). json_type(j) names its kind, and unnest takes an array.
query q() { match { $b: Book, from unnest($b.tags) as $tag } where $b.meta["stars"] >= 4 return { $tag, avg(cast($b.meta["stars"], F64)) as stars, collect($b.title) as titles } }
Queries cannot read a Blob.)gq";

constexpr std::string_view kWritesText =
    R"gq(A mutation is a query of statements, for the tool mutate. They run in order, and commit together or not at all.
- insert T { p: $v } adds a row. If T has a @key it REPLACES the row with that key, and what it leaves out is lost. With `if absent` after the braces it fails instead.
- upsert T { key: $k, p: $v } sets only those properties, or adds the row.
- update T set { n: n + 1 } where key = $k, and delete T where key = $k, take every row that matches. A node's edges are deleted with it. set { p: null } clears a value. No match is a success with a null commit.
- insert Wrote { from: $id, to: $other } adds an edge between two ids, and delete Wrote where from = $id and to = $other removes it. insert T { ... } as $t gives later statements $t.@id.
- After a match, statements run for each row: update $t set { ... }, delete $t, or an insert. To write many rows, unnest a list of objects.
One statement may end in returning { p }. actor() is the caller.
A guard is `if` after the statement. Unless a row matches and the guard holds, nothing is written and the reason is precondition_failed, with the present values. Of agents that race, exactly one wins:
query q($slug: String) { update Task set { status: "claimed", owner: actor() } where slug = $slug if status = "open" returning { slug, owner } }
A queue is order and limit. It gives no rows when it is empty, unless the argument `wait` has it wait so many seconds for one:
query q() { update Task set { status: "claimed" } where status = "open" order { priority desc } limit 1 returning { slug } }
For a counter, pass on_conflict: "retry".
To read, decide and then write, call query with digest: true. Then call transaction with that read and its `if_digest` as the first step, and the writes after it. If the answer has changed, nothing is written: read again.
To propose a write for review, put `as commit` before its braces. The branch stays as it is, and the result's commit can be read as a `snapshot`, then given to commit_publish or commit_drop. It expires when the branch gets another commit, so on a busy one use a branch of your own:
query q($slug: String) as commit { delete Task where slug = $slug }
Any examples run in order on a scratch branch. Leave `branch` out to write to main.)gq";

constexpr GuideTopic kGuideTopics[] = {{"reads", kReadsText, read_examples},
                                       {"search", kSearchText, search_examples},
                                       {"paths", kPathsText, path_examples},
                                       {"values", kValuesText, value_examples},
                                       {kWritesTopic, kWritesText, write_examples}};

}  // namespace

std::span<const GuideTopic> guide_topics() { return kGuideTopics; }

}  // namespace omnigraph
