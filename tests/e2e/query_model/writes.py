"""Random mutations."""

from collections.abc import Callable
from dataclasses import dataclass

from query_model.expressions import Variable, literal, strict, variable
from query_model.graph import Refused
from query_model.reads import Reads, keep, sequence, sort_rows


@dataclass
class Statement:
    text: str
    apply: Callable  # changes the model, and returns the counts of nodes and of edges
    # Whether it must end its mutation: it has a match, which would drive what follows, or it
    # makes rows whose ids or endpoints the model learns only afterwards.
    is_last: bool = False


def counts(table, rows):
    return (0, rows) if table.source else (rows, 0)


def spelled(values):
    return "{ " + ", ".join(f"{name}: {value.text}" for name, value in values.items()) + " }"


class Writes(Reads):
    def value_for(self, member, scope):
        """Something that the property can hold, and that does not grow from write to write."""
        if scope and member.kind == "int" and member.nullable and self.chance(0.6):
            number = self.any(scope, "int", 1)
            return strict("abs({}) % 7", "int", lambda n: abs(n) % 7, number)
        return literal(member.draw(self.random), member.kind)

    def insert(self):
        table = self.random.choice(list(self.model.rows))
        verb = self.random.choice(["insert", "upsert", "replace"]) if table.key else "insert"
        if_absent = verb == "insert" and bool(table.key) and self.chance(0.2)
        kinds = {member.name: member.kind for member in table.properties}
        optional = {member.name for member in table.properties if member.nullable}
        given = {
            name: cell
            for name, cell in self.model.random_cells(table).items()
            if name not in optional or self.chance(0.6)
        }

        def apply():
            old = self.model.rows[table].get(table.id_of(given)) if table.key else None
            if old and if_absent:
                raise Refused("precondition_failed")
            kept = old.cells if old and verb == "upsert" else dict.fromkeys(kinds)
            self.model.put(table, kept | given)
            return counts(table, 1)

        values = spelled({name: literal(cell, kinds.get(name)) for name, cell in given.items()})
        text = f"{verb} {table.name} {values}{' if absent' * if_absent}"
        return Statement(text, apply, is_last=not table.key or bool(table.source))

    def upsert_list(self):
        """Each element adds to a number of its row, in turn. None if no table suits."""
        tables = [table for table in self.model.nodes if table.key == ["k"]]
        if not tables:
            return None
        table, name = self.random.choice(tables), f"arg{len(self.parameters)}"
        elements = [self.model.random_cells(table) for _ in range(self.random.randrange(9))]
        declared = [
            f"{p.name}: {'String' if p.kind == 'text' else p.declared}{'?' * p.nullable}"
            for p in table.properties
        ]
        self.declarations.append(f"${name}: [{{ {', '.join(declared)} }}]")
        self.parameters[name] = elements
        given = [p.name for p in table.properties if not p.nullable or self.chance(0.6)]
        values = {member: f"$r.{member}" for member in given} | {
            "n": "abs(coalesce(n, 1) * 2 + $r.n) % 7"
        }

        def apply():
            for cells in elements:
                old = self.model.rows[table].get(cells["k"])
                kept = old.cells if old else dict.fromkeys(cells)
                number = abs((kept["n"] if old else 1) * 2 + cells["n"]) % 7
                self.model.put(table, kept | {m: cells[m] for m in given} | {"n": number})
            return len({cells["k"] for cells in elements}), 0

        assigned = ", ".join(f"{member}: {value}" for member, value in values.items())
        text = f"match {{ from unnest(${name}) as $r }} upsert {table.name} {{ {assigned} }}"
        return Statement(text, apply, is_last=True)

    def connect(self):
        table = self.random.choice(self.model.edges)
        scope = {}
        ends = [self.binding(scope, table.source), self.binding(scope, table.target)]
        source, target = scope
        pattern = sequence([*ends, keep(self.condition(scope, 0)), keep(self.condition(scope, 1))])
        values = {member.name: self.value_for(member, scope) for member in table.properties}

        def apply():
            rows = [
                {name: value.value(row) for name, value in values.items()}
                | {"@src": row[source].id, "@dst": row[target].id}
                for row in pattern.extend({})
            ]
            for cells in rows:
                self.model.put(table, cells)
            return counts(table, len(rows))

        assigned = spelled({"@src": variable(source), "@dst": variable(target)} | values)
        text = f"match {{ {pattern.text} }} insert {table.name} {assigned}"
        return Statement(text, apply, is_last=True)

    def change(self):
        scope = {}
        if has_match := self.chance(0.5):
            pattern = self.pattern(scope)
            target = self.random.choice([name for name in scope if len(scope[name].tables) == 1])
            (table,) = scope[target].tables
        else:
            table, target = self.random.choice(list(self.model.rows)), self.fresh()
            scope[target], self.bare_row = Variable((table,)), target
            condition = self.condition(scope)
        own = {target: scope[target]}
        settable = [member for member in table.properties if member.name not in table.key]
        members = self.random.sample(settable, self.random.randint(1, min(2, len(settable))))
        is_update = self.chance(0.75)
        inputs = dict(scope)
        if has_match and "unnest" in pattern.text:
            del inputs[target]  # An update that reads its row may not meet it twice through a list.
        values = {member.name: self.value_for(member, inputs) for member in members if is_update}
        guard = self.condition(own, 0) if self.chance(0.15) else None
        key = self.random.choice([e for e in self.readable(own) if e.kind != "texts"])
        identity = next(e for e in self.readable(own) if e.text.endswith("@id"))
        order_text, order = self.direction(key.text, key.value)
        limit = self.random.choice([None, None, 1, 2] if is_update else [None, 1, 1, 2])
        self.bare_row = None

        text = "update" if is_update else "delete"
        text = (
            f"match {{ {pattern.text} }} {text} ${target}" if has_match else f"{text} {table.name}"
        )
        text += f" set {spelled(values)}" * is_update
        text += "" if has_match else f" where {condition.text}"
        text += f" if {guard.text}" if guard else ""
        text += f" order {{ {order_text}, {identity.text} }} limit {limit}" if limit else ""

        def apply():
            if has_match:
                rows = [row for row in pattern.extend({}) if row[target]]
            else:
                rows = [{target: row} for row in self.model.all(table)]
                rows = [row for row in rows if condition.value(row)]
            rows = sort_rows(rows, [order, (identity.value, False, True)])
            targets = list(dict.fromkeys(row[target] for row in rows))[:limit]
            rows = [row for row in rows if row[target] in targets]
            if guard and not ((rows or limit) and all(map(guard.value, rows))):
                raise Refused("precondition_failed")
            if not is_update:
                gone = [self.model.delete(row) for row in targets]
                return sum(nodes for nodes, _ in gone), sum(edges for _, edges in gone)
            changes = {}
            for row in rows:
                cells = {name: value.value(row) for name, value in values.items()}
                if changes.setdefault(row[target], cells) != cells:
                    raise Refused("E4")
            for row, cells in changes.items():
                self.model.put(table, row.cells | cells, row.id)
            return counts(table, len(changes))

        return Statement(text, apply, is_last=has_match)

    def mutation(self):
        statements = []
        while not statements or (not statements[-1].is_last and self.chance(0.5)):
            makers = [self.insert] * 3 + [self.change] * 4 + [self.connect, self.upsert_list]
            statements.append(self.random.choice(makers)() or self.insert())

        def apply():
            done = [statement.apply() for statement in statements]
            if not self.model.is_valid():
                raise Refused("constraint_violation")
            return sum(nodes for nodes, _ in done), sum(edges for _, edges in done)

        return Statement(" ".join(statement.text for statement in statements), apply)
