"""Random patterns and reads."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from query_model.expressions import (
    COMPARISONS,
    SCALARS,
    Expr,
    Expressions,
    Variable,
    fields,
    literal,
    strict,
    variable,
)
from query_model.graph import hashable, rank
from query_model.paths import paths_from


@dataclass
class Clause:
    text: str
    extend: Callable  # one assignment to the list of those that it becomes


@dataclass
class Read:
    text: str
    columns: dict  # name to Variable
    rows: Callable  # an outer assignment to a list of dictionaries by column name
    is_ordered: bool = False


def keep(condition):
    return Clause(condition.text, lambda row: [row] if condition.value(row) else [])


def sequence(clauses, separator=", "):
    def extend(row):
        rows = [row]
        for clause in clauses:
            rows = [longer for shorter in rows for longer in clause.extend(shorter)]
        return rows

    return Clause(separator.join(clause.text for clause in clauses), extend)


def sort_rows(rows, keys):
    """Keys are (function, descending, nulls first)."""
    for value, descending, nulls_first in reversed(keys):
        rows = sorted(rows, key=lambda row: rank(value(row)), reverse=descending)
        rows = sorted(rows, key=lambda row: (value(row) is None) != nulls_first)
    return rows


class Reads(Expressions):
    """A method that makes a clause adds the names that it binds to the scope it is given."""

    def __init__(self, model):
        super().__init__(model)
        self.names = self.random.sample(range(100, 400), 300)
        self.joins_relation = False

    def fresh(self):
        return f"v{self.names.pop()}"

    def nodes_in(self, scope, table=None):
        return [
            name
            for name, bound in scope.items()
            if bound.tables and not bound.tables[0].source and table in (None, bound.tables[0])
        ]

    def binding(self, scope, table=None):
        table = table or self.random.choice(self.model.nodes)
        name = self.fresh()
        scope[name] = Variable((table,))
        text, name_of_cell, wanted = f"${name}: {table.name}", "@id", None
        if self.chance(0.2):
            member = self.random.choice([p for p in table.properties if p.kind != "texts"])
            rows = self.model.all(table)
            wanted = self.random.choice(rows).cells[member.name] if rows else None
            name_of_cell = member.name
            if wanted is not None:
                text += f" {{ {member.name}: {literal(wanted, member.kind).text} }}"
        return Clause(
            text,
            lambda row: [
                row | {name: found}
                for found in self.model.all(table)
                if wanted is None or found.cells[name_of_cell] == wanted
            ],
        )

    def steps(self, node, tables, both_ways):
        """Each edge that leads from a node, with the node at its other end."""
        for table in tables:
            for edge in self.model.all(table):
                source = self.model.rows[table.source].get(edge.cells["@src"])
                target = self.model.rows[table.target].get(edge.cells["@dst"])
                if source == node:
                    yield edge, target
                elif target == node and (both_ways or table.source != table.target):
                    yield edge, source

    def within(self, start, tables, both_ways, least, most):
        distances, frontier = {start: 0}, [start]
        for distance in range(1, most + 1):
            reached = {end for node in frontier for _, end in self.steps(node, tables, both_ways)}
            frontier = reached - set(distances)
            distances |= dict.fromkeys(frontier, distance)
        if any(end == start for _, end in self.steps(start, tables, both_ways)):
            distances[start] = 1
        return [node for node, distance in distances.items() if distance >= least]

    def traversal(self, scope):
        """None if no edge type touches a node in the scope."""
        options = [
            (name, table)
            for table in self.model.edges
            for end in (table.source, table.target)
            for name in self.nodes_in(scope, end)
        ]
        if not options:
            return None
        left, first = self.random.choice(options)
        near = scope[left].tables[0]
        far = first.target if near == first.source else first.source
        alike = [t for t in self.model.edges if {t.source, t.target} == {near, far}]
        tables = alike if self.chance(0.3) else [first]
        both_ways = near == far and self.chance(0.3)
        names = " | ".join(table.name.lower() for table in tables)
        edges = f"<{names}>" if both_ways else f"({names})" if len(tables) > 1 else names

        bound = self.nodes_in(scope, far)
        right = self.random.choice(bound) if bound and self.chance(0.2) else self.fresh()
        if near == far and (right == left or self.chance(0.4)):
            right = left if self.chance(0.2) else right
            return self.path(scope, left, edges, right, tables, both_ways)
        scope.setdefault(right, Variable((far,)))
        edge, least, most = None, 1, 1
        if self.chance(0.35):
            edge = self.fresh()
            scope[edge] = Variable(tuple(tables))
            edges = f"${edge}:{edges}"
        elif near == far and self.chance(0.5):
            least = self.random.randint(1, 2)
            most = least + self.random.randint(0, 2)
            edges += f"{{{least},{most}}}"

        def extend(row):
            if row[left] is None:
                return []
            if edge:
                found = [{edge: e, right: n} for e, n in self.steps(row[left], tables, both_ways)]
            else:
                found = [{right: n} for n in self.within(row[left], tables, both_ways, least, most)]
            return [row | more for more in found if row.get(right, more[right]) == more[right]]

        return Clause(f"${left} {edges} ${right}", extend)

    def hop_bound(self, hops):
        if self.chance(0.8):
            return hops
        name = f"arg{len(self.parameters)}"
        self.declarations.append(f"${name}: U32")
        self.parameters[name] = hops
        return f"${name}"

    def way_condition(self, word, tables, scope):
        """Its text, and a function of an assignment and an edge or a node."""
        if self.chance(0.7):
            return "", lambda row, step: True
        name = self.fresh()
        condition = self.condition(
            {name: Variable(tables)} | (scope if self.chance(0.3) else {}), 0
        )
        text = f" every {word} ${name}: {condition.text}"
        return text, lambda row, step: condition.value(row | {name: step})

    def path(self, scope, left, edges, right, tables, both_ways):
        """A traversal of several hops, and a name for its length or its cost."""
        listings = ["walk", "trail", "acyclic"]
        choice = self.random.choice(["", "", "", "shortest", "all shortest", "cheapest", *listings])
        least = self.random.choice([0, 1, 1, 1, 2])
        is_open = choice not in listings and self.chance(0.5)
        most = math.inf if is_open else max(least, self.random.choice([0, 2, 2, 3, 3]))
        bounds = f"{{{self.hop_bound(least)},{'' if is_open else self.hop_bound(most)}}}"
        edge_text, edge_passes = self.way_condition("edge", tuple(tables), scope)
        node_text, node_passes = self.way_condition("node", scope[left].tables, scope)
        scope.setdefault(right, scope[left])
        path, size = self.fresh(), self.fresh()
        # The variable of a plain single hop is an edge, which has no length.
        is_named = bool(choice) or (self.chance(0.5) and (least, most) != (1, 1))
        text = f"{choice} ${left} {f'${path}:' * is_named}{edges}{bounds} ${right}"
        text += " by abs(coalesce(w, 1))" * (choice == "cheapest") + edge_text + node_text
        if is_named:
            scope[size] = Variable(kind="float" if choice == "cheapest" else "int")
            text += f", let ${size} = {'cost' if choice == 'cheapest' else 'length'}(${path})"

        def weight(edge):
            return float(abs(1 if edge.cells["w"] is None else edge.cells["w"])) * (
                choice == "cheapest"
            )

        def extend(row):
            def steps(node):
                found = self.steps(node, tables, both_ways)
                return [(e, n) for e, n in found if edge_passes(row, e) and node_passes(row, n)]

            if row[left] is None or not node_passes(row, row[left]):
                return []
            return [
                row
                | {
                    right: nodes[-1],
                    size: sum(map(weight, way)) if choice == "cheapest" else len(way),
                }
                for nodes, way in paths_from(
                    row[left], steps, choice, least, most, left == right, weight
                )
                if row.get(right, nodes[-1]) == nodes[-1]
            ]

        return Clause(text, extend)

    def correlated(self, scope, depth):
        """A pattern that uses the scope, and its own larger scope."""
        inner = dict(scope)
        first = self.traversal(inner)
        if first is None:
            outer = self.random.choice([e for e in self.readable(scope) if e.kind == "text"])
            bound = self.binding(inner)
            own = next(e for e in fields(list(inner)[-1], inner[list(inner)[-1]].tables))
            first = sequence([bound, keep(strict("{} <= {}", "bool", str.__le__, own, outer))])
        more = [self.clause(inner, depth) for _ in range(self.random.choice([0, 0, 1, 1, 2]))]
        return sequence([first, *more]), inner

    def block(self, scope, depth):
        pattern, inner = self.correlated(scope, depth)
        if self.chance(0.4):
            return Expr(f"exists {{ {pattern.text} }}", "bool", lambda r: bool(pattern.extend(r)))
        aggregate = Expr("count", "int", len) if self.chance(0.5) else self.aggregate(inner)
        text = f"{aggregate.text} {{ {pattern.text} }}"
        return Expr(
            text,
            aggregate.kind,
            lambda row: aggregate.value(pattern.extend(row)),
            aggregate.kind == "text",
        )

    def block_filter(self, scope, depth):
        block = self.block(scope, depth)
        if block.kind == "other":
            return Clause(f"{block.text} is not null", lambda r: [r] * (block.value(r) is not None))
        if not block.text.startswith("exists"):
            sign = self.random.choice(list(COMPARISONS))
            with self.compared_with(block):
                bound = self.constant(block.kind)
            return keep(strict(f"{{}} {sign} {{}}", "bool", COMPARISONS[sign], block, bound))
        if self.chance(0.5):
            return keep(block)
        return Clause(
            "not" + block.text.removeprefix("exists"), lambda r: [r] * (not block.value(r))
        )

    def optional(self, scope, depth):
        pattern, inner = self.correlated(scope, depth)
        nulls = dict.fromkeys(inner.keys() - scope.keys())
        scope |= inner
        return Clause(f"optional {{ {pattern.text} }}", lambda r: pattern.extend(r) or [r | nulls])

    def let(self, scope):
        value, name = self.any(scope, self.random.choice(SCALARS)), self.fresh()
        scope[name] = Variable(kind=value.kind)
        return Clause(f"let ${name} = {value.text}", lambda r: [r | {name: value.value(r)}])

    def unnest(self, scope, depth):
        """Of a list of texts, or of the nodes that a block collects."""
        self.joins_relation = True
        name, nodes = self.fresh(), []
        if depth and self.chance(0.5):
            pattern, inner = self.correlated(scope, 0)
            nodes = self.nodes_in(inner)
        if nodes:
            node = self.random.choice(nodes)
            text = f"collect(${node}) {{ {pattern.text} }}"
            listed = Expr(text, "other", lambda r: [m[node] for m in pattern.extend(r) if m[node]])
            scope[name] = inner[node]
        else:
            listed = self.any(scope, "texts")
            scope[name] = Variable(kind="text")
        return Clause(
            f"from unnest({listed.text}) as ${name}",
            lambda row: [row | {name: element} for element in listed.value(row) or []],
        )

    def join(self, scope, depth):
        self.joins_relation = True
        if self.chance(0.3):
            relation = self.union()
        else:
            pattern, inner = self.correlated(scope, depth)
            relation = self.projection(pattern, inner, is_inline=True)
            relation.text = f"{{ {relation.text} }}"
        scope |= relation.columns
        return Clause(f"from {relation.text}", lambda r: [r | more for more in relation.rows(r)])

    def union(self):
        table, name = self.random.choice(self.model.nodes), self.fresh()
        texts, arms = [], []
        for _ in range(2):
            scope = {}
            pattern = sequence([self.binding(scope, table), keep(self.condition(scope, 1))])
            (own,) = scope
            texts.append(f"{{ match {{ {pattern.text} }} return {{ ${own} as {name} }} }}")
            arms.append((pattern, own))
        return Read(
            f"union({', '.join(texts)})",
            {name: Variable((table,))},
            lambda _: [{name: row[own]} for pattern, own in arms for row in pattern.extend({})],
        )

    def clause(self, scope, depth):
        has_room = sum(bool(bound.tables) for bound in scope.values()) < 4
        form = self.random.randrange(12 if depth else 7)
        if form < 3 and has_room and (step := self.traversal(scope)):
            return step
        if form == 3 and has_room and len(scope) < 3:
            return self.binding(scope)
        if form == 5 and has_room and self.chance(0.7):
            return self.unnest(scope, depth)
        if form == 4:
            return self.let(scope)
        if form in (7, 8, 9):
            return self.block_filter(scope, depth - 1)
        if form >= 10 and has_room:
            return (self.optional if form == 10 else self.join)(scope, depth - 1)
        return keep(self.condition(scope, self.random.choice([0, 0, 1, 2])))

    def pattern(self, scope):
        first = self.binding(scope, self.random.choice(self.model.nodes * 4 + self.model.edges))
        depth = self.random.choice([1, 1, 2])
        return sequence(
            [first] + [self.clause(scope, depth) for _ in range(self.random.randrange(4))]
        )

    def item(self, scope, is_key):
        nodes = self.nodes_in(scope)
        if nodes and self.chance(0.2):
            name = self.random.choice(nodes)
            return variable(name), scope[name]
        if is_key or self.chance(0.6):
            value = self.random.choice([e for e in self.readable(scope) if e.kind != "texts"])
        elif self.chance(0.25):
            value = self.block(scope, 0)
        else:
            value = self.any(scope, self.random.choice(SCALARS))
        return value, Variable(kind=value.kind)

    def direction(self, text, value):
        descending, nulls = self.chance(0.5), self.random.choice(["", "", " first", " last"])
        spelled = text + " desc" * descending + (nulls and " nulls" + nulls)
        return spelled, (value, descending, nulls == " first" if nulls else not descending)

    def projection(self, pattern, scope, is_inline=False):
        form = self.random.choice(["plain", "plain", "distinct", "grouped", "grouped"])
        count = self.random.randint(0, 2) if form == "grouped" else self.random.randint(1, 3)
        drawn = {self.fresh(): self.item(scope, form == "grouped") for _ in range(count)}
        items = {name: value for name, (value, _) in drawn.items()}
        count = self.random.randint(1, 2) * (form == "grouped")
        aggregates = {self.fresh(): self.aggregate(scope) for _ in range(count)}
        columns = {name: column for name, (_, column) in drawn.items()}
        columns |= {name: Variable(kind=value.kind) for name, value in aggregates.items()}
        comparable = {name: column for name, column in columns.items() if column.kind != "other"}
        returned = ", ".join(f"{e.text} as {name}" for name, e in (items | aggregates).items())
        text = f"match {{ {pattern.text} }} return {'distinct ' * (form == 'distinct')}"
        text += f"{{ {returned} }}"

        # Where the manual does not say how ties go, every column is a key.
        names = self.random.sample(list(comparable), len(comparable))
        leaves_ties = form != "plain" or not (self.joins_relation or is_inline)
        is_ordered = bool(names) and self.chance(0.5) and (leaves_ties or comparable == columns)
        is_ordered &= not any(column.kind == "other" for _, column in drawn.values())
        keys, limit = [], None
        if is_ordered:
            keys = [
                self.direction(name, lambda row, name=name: row[name])
                for name in (names[:1] if leaves_ties else names)
            ]
            limit = self.random.choice([None, 0, 1, 2, 5])
            text += f" order {{ {', '.join(spelled for spelled, _ in keys)} }}"
            text += "" if limit is None else f" limit {limit}"
        ties = sorted(name for name in scope if scope[name].tables) if form == "plain" else items
        order = [key for _, key in keys] + [(lambda r, n=n: r[n], False, True) for n in ties]

        def rows(outer):
            found = [r | {n: e.value(r) for n, e in items.items()} for r in pattern.extend(outer)]
            if form != "plain":
                groups = {} if items else {(): []}
                for row in found:
                    groups.setdefault(hashable([row[name] for name in items]), []).append(row)
                found = [
                    (group[0] if group else {}) | {n: e.value(group) for n, e in aggregates.items()}
                    for group in groups.values()
                ]
            found = sort_rows(found, order)[:limit] if is_ordered else found
            return [{name: row[name] for name in columns} for row in found]

        return Read(text, comparable, rows, is_ordered)

    def read(self):
        scope = {}
        return self.projection(self.pattern(scope), scope)
