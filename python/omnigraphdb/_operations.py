"""A method for each operation. tools/generate_python_methods.py writes this file."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Unpack

from omnigraphdb._files import Content, Path
from omnigraphdb._operation_types import (
    UNSET,
    Caller,
    Duration,
    Reply,
    WriteOptions,
    place,
    strings,
)
from omnigraphdb._session import given, moment, seconds
from omnigraphdb._threads import awaitable


class Operations(Caller):
    """Each returns the reply that the command of the same name prints with `--json`."""

    def snapshot(
        self,
        *,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> Reply:
        """Show a branch's commit, and each table's version and size.

        Args:
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
        """
        return self._call("snapshot", given(branch=branch, snapshot=snapshot, at=moment(at)))

    def schema_show(
        self,
        *,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
        types: bool = False,
    ) -> Reply:
        """Print the schema.

        Args:
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
            types: In JSON, also list the types and their properties.
        """
        return self._call(
            "schema_show",
            given(branch=branch, snapshot=snapshot, at=moment(at), types=types or None),
        )

    def optimize(self, *, branch: str | None = None, actor: str | None = None) -> Reply:
        """Fold recent commits into segments and build indexes now.

        Both also happen by themselves. It is safe beside writers, and changes no version and no
        result.

        Args:
            branch: Only this branch, instead of all that the caller may maintain.
        """
        return self._call("optimize", given(branch=branch), actor=actor)

    def list_queries(self, *, name: str | None = None) -> Reply:
        """List the stored queries with their parameters.

        Args:
            name: List only the query with this name.
        """
        return self._call("list_queries", given(name=name))

    def lint(
        self,
        query: str,
        *,
        schema_source: str | None = None,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> Reply:
        """Check queries against a schema, without running them.

        The schema is a graph's, unless one is given.

        Args:
            query: The GQ source.
            schema_source: The schema.
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
        """
        return self._call(
            "lint",
            given(
                query=query,
                schema_source=schema_source,
                branch=branch,
                snapshot=snapshot,
                at=moment(at),
            ),
        )

    def access(self, *, branch: str | None = None, target_branch: str | None = None) -> Reply:
        """Show which actions the policy allows the caller.

        graph_wide lists those allowed on every branch, and rules the caller's own, which may limit
        them to some types. queries and tools name the stored queries and the MCP tools that it can
        use. Direct access has no policy.

        Args:
            branch: Also list the actions allowed on this branch.
            target_branch: And whether this one may be made from it, or have it merged in.
        """
        return self._call("access", given(branch=branch, target_branch=target_branch))

    def branch_create(
        self,
        name: str,
        *,
        from_: str | None = None,
        from_commit: str | None = None,
        actor: str | None = None,
    ) -> Reply:
        """Create a branch.

        Copies nothing, whatever the size of the graph.

        Args:
            name: The new branch's name.
            from_: Start from this branch's head. By default main.
            from_commit: Start from this commit.
        """
        return self._call(
            "branch_create", given(name=name, from_=from_, from_commit=from_commit), actor=actor
        )

    def branch_list(self, *, detailed: bool = False) -> Reply:
        """List the branches.

        Args:
            detailed: Also give each one's head, its time, and where the branch started.
        """
        return self._call("branch_list", given(detailed=detailed or None))

    def branch_delete(self, name: str, *, actor: str | None = None) -> Reply:
        """Delete a branch.

        Branches made from it, and history merged from it, are not harmed.

        Args:
            name: The branch to delete.
        """
        return self._call("branch_delete", given(name=name), actor=actor)

    def branch_merge(
        self,
        source: str,
        target: str | None = None,
        *,
        dry_run: bool = False,
        per_property: bool = False,
        prefer: Literal["source", "target"] | None = None,
        allow_data_loss: bool = False,
        take_source: str | Sequence[str] | None = None,
        take_target: str | Sequence[str] | None = None,
        if_conflicts: str = UNSET,
        conflict_type: str | None = None,
        conflict_kind: Literal[
            "divergent_insert",
            "divergent_update",
            "delete_vs_update",
            "orphan_edge",
            "unique_violation",
            "cardinality_violation",
            "value_constraint_violation",
        ]
        | None = None,
        conflict_offset: int | None = None,
        conflict_limit: int | None = None,
        delete_branch: bool = False,
        if_source_commit: str = UNSET,
        replay_only: bool = UNSET,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Reply:
        """Merge one branch into another.

        Makes one commit with two parents, or none. Two different changes to one row conflict, and
        so does a result that breaks a constraint. Equal changes merge, unless they depended on the
        row's old state, as claims and counters do.

        Args:
            source: The branch whose changes are wanted.
            target: The branch that is to get them. By default main.
            dry_run: Report the outcome or the conflicts, and commit nothing.
            per_property: Combine changes to different properties of one row.
            prefer: Settle the rows that still conflict in favour of this side.
            allow_data_loss: Go ahead even if a type or a property is dropped.
            take_source: Settle the conflict with this `conflict_id` in favour of the source.
            take_target: Settle this conflict in favour of the target.
            if_conflicts: Go ahead only if the conflicts are still those with this
                `conflict_digest`.
            conflict_type: List only the conflicts of this type.
            conflict_kind: List only the conflicts of this kind.
            conflict_offset: List the conflicts after this many.
            conflict_limit: List this many conflicts: by default, and at most, 1000.
            delete_branch: Then delete the source, unless it has moved past the commit that was
                merged.
            if_source_commit: Merge only if the source is still at this commit, the one that was
                reviewed.
            replay_only: Give the first result under the idempotency key, or else fail. Never write.
        """
        return self._call(
            "branch_merge",
            given(
                source=source,
                target=target,
                dry_run=dry_run or None,
                per_property=per_property or None,
                prefer=prefer,
                allow_data_loss=allow_data_loss or None,
                take_source=strings(take_source),
                take_target=strings(take_target),
                conflict_type=conflict_type,
                conflict_kind=conflict_kind,
                conflict_offset=conflict_offset,
                conflict_limit=conflict_limit,
                delete_branch=delete_branch or None,
            ),
            {
                "if_conflicts": if_conflicts,
                "if_source_commit": if_source_commit,
                "replay_only": replay_only,
                **options,
            },
            actor=actor,
        )

    def commit_revert(
        self,
        commit_id: str,
        *,
        branch: str | None = None,
        dry_run: bool = False,
        per_property: bool = False,
        prefer: Literal["source", "target"] | None = None,
        allow_data_loss: bool = False,
        take_source: str | Sequence[str] | None = None,
        take_target: str | Sequence[str] | None = None,
        if_conflicts: str = UNSET,
        conflict_type: str | None = None,
        conflict_kind: Literal[
            "divergent_insert",
            "divergent_update",
            "delete_vs_update",
            "orphan_edge",
            "unique_violation",
            "cardinality_violation",
            "value_constraint_violation",
        ]
        | None = None,
        conflict_offset: int | None = None,
        conflict_limit: int | None = None,
        replay_only: bool = UNSET,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Reply:
        """Undo a commit, in a new one.

        Later changes to the same rows conflict as in a merge, in which the undoing is the source
        and the branch is the target.

        Args:
            commit_id: The commit to undo.
            branch: The branch to undo it on. By default main.
            dry_run: Report the outcome or the conflicts, and commit nothing.
            per_property: Combine changes to different properties of one row.
            prefer: Settle the rows that still conflict in favour of this side.
            allow_data_loss: Go ahead even if a type or a property is dropped.
            take_source: Settle the conflict with this `conflict_id` in favour of the source.
            take_target: Settle this conflict in favour of the target.
            if_conflicts: Go ahead only if the conflicts are still those with this
                `conflict_digest`.
            conflict_type: List only the conflicts of this type.
            conflict_kind: List only the conflicts of this kind.
            conflict_offset: List the conflicts after this many.
            conflict_limit: List this many conflicts: by default, and at most, 1000.
            replay_only: Give the first result under the idempotency key, or else fail. Never write.
        """
        return self._call(
            "commit_revert",
            given(
                commit_id=commit_id,
                branch=branch,
                dry_run=dry_run or None,
                per_property=per_property or None,
                prefer=prefer,
                allow_data_loss=allow_data_loss or None,
                take_source=strings(take_source),
                take_target=strings(take_target),
                conflict_type=conflict_type,
                conflict_kind=conflict_kind,
                conflict_offset=conflict_offset,
                conflict_limit=conflict_limit,
            ),
            {"if_conflicts": if_conflicts, "replay_only": replay_only, **options},
            actor=actor,
        )

    def branch_diff(
        self,
        source: str,
        target: str | None = None,
        *,
        kind: str | Sequence[str] | None = None,
        type: str | Sequence[str] | None = None,
        op: str | Sequence[str] | None = None,
        limit: int | None = None,
        page_token: str | None = None,
        stat: bool = False,
    ) -> Reply:
        """List what a branch has changed since its merge base.

        Pass source_commit_id to a merge as if_source_commit to merge exactly this.

        Args:
            source: The branch whose changes are wanted.
            target: The branch that is to get them. By default main.
            kind: Only nodes, or only edges.
            type: Only this type.
            op: Only this kind of change.
            limit: The most changes on a page: by default 1000, at most 8192.
            page_token: Fetch only the page that this `next_page_token` names.
            stat: Count each type's changes instead of listing them.
        """
        return self._call(
            "branch_diff",
            given(
                source=source,
                target=target,
                kind=strings(kind),
                type=strings(type),
                op=strings(op),
                limit=limit,
                page_token=page_token,
                stat=stat or None,
                encoding="tagged",
            ),
        )

    def branch_merge_base(self, source: str, target: str | None = None) -> Reply:
        """Show the newest commits that two branches share.

        Args:
            source: The branch whose changes are wanted.
            target: The branch that is to get them. By default main.
        """
        return self._call("branch_merge_base", given(source=source, target=target))

    def diff(
        self,
        from_: str | None = None,
        to: str | None = None,
        *,
        kind: str | Sequence[str] | None = None,
        type: str | Sequence[str] | None = None,
        op: str | Sequence[str] | None = None,
        limit: int | None = None,
        page_token: str | None = None,
        stat: bool = False,
    ) -> Reply:
        """List how the rows differ between two branches or commits.

        The net change that leads from one state to the other, whatever lies between them. To review
        a branch before a merge, use `branch diff`.

        Args:
            from_: The earlier side: a branch, for its head, or a commit.
            to: The later side: a branch or a commit.
            kind: Only nodes, or only edges.
            type: Only this type.
            op: Only this kind of change.
            limit: The most changes on a page: by default 1000, at most 8192.
            page_token: Fetch only the page that this `next_page_token` names.
            stat: Count each type's changes instead of listing them.
        """
        return self._call(
            "diff",
            given(
                from_=from_,
                to=to,
                kind=strings(kind),
                type=strings(type),
                op=strings(op),
                limit=limit,
                page_token=page_token,
                stat=stat or None,
                encoding="tagged",
            ),
        )

    def commit_list(
        self,
        *,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
        limit: int | None = None,
        page_token: str | None = None,
        unpublished: bool = False,
        unattached: bool = False,
    ) -> Reply:
        """List a branch's commits, newest first.

        Args:
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
            limit: List at most this many.
            page_token: Fetch only the page that this `next_page_token` names.
            unpublished: List the commits that wait to be published on the branch.
            unattached: List the branch's unattached commits.
        """
        return self._call(
            "commit_list",
            given(
                branch=branch,
                snapshot=snapshot,
                at=moment(at),
                limit=limit,
                page_token=page_token,
                unpublished=unpublished or None,
                unattached=unattached or None,
            ),
        )

    def commit_show(self, commit_id: str) -> Reply:
        """Show one commit.

        Args:
            commit_id: The commit's id.
        """
        return self._call("commit_show", given(commit_id=commit_id))

    def operation_status(self, operation_id: str, *, read_only: bool = False) -> Reply:
        """Settle a write whose outcome is unknown.

        After recovery_required, says for good whether the write committed. One that is reported as
        aborted can no longer land, and is safe to send again.

        Args:
            operation_id: The id that the error reported.
            read_only: Refuse if the outcome is still open, since settling it is a write.
        """
        return self._call(
            "operation_status", given(operation_id=operation_id, read_only=read_only or None)
        )

    def commit_publish(
        self, commit_id: str, *, message: str | None = None, actor: str | None = None
    ) -> Reply:
        """Put an unpublished commit on its branch.

        Fails with precondition_failed if the branch has moved since it was proposed. Gives the
        branch's new commit, and the same one if it is sent again.

        Args:
            commit_id: The unpublished commit.
            message: Accepted as on every write, but not kept.
        """
        return self._call(
            "commit_publish", given(commit_id=commit_id, message=message), actor=actor
        )

    def commit_drop(
        self, commit_id: str, *, message: str | None = None, actor: str | None = None
    ) -> Reply:
        """Discard an unpublished or unattached commit.

        For good, and with every unattached commit that is built on it.

        Args:
            commit_id: The commit to discard.
            message: Accepted as on every write, but not kept.
        """
        return self._call("commit_drop", given(commit_id=commit_id, message=message), actor=actor)

    def commit_changes(
        self,
        commit_id: str,
        *,
        kind: str | Sequence[str] | None = None,
        type: str | Sequence[str] | None = None,
        op: str | Sequence[str] | None = None,
        limit: int | None = None,
        page_token: str | None = None,
    ) -> Reply:
        """List the rows that a commit changed.

        Against its first parent, with each row as it was before and after.

        Args:
            commit_id: The commit's id.
            kind: Only nodes, or only edges.
            type: Only this type.
            op: Only this kind of change.
            limit: The most changes on a page: by default 1000, at most 8192.
            page_token: Fetch only the page that this `next_page_token` names.
        """
        return self._call(
            "commit_changes",
            given(
                commit_id=commit_id,
                kind=strings(kind),
                type=strings(type),
                op=strings(op),
                limit=limit,
                page_token=page_token,
                encoding="tagged",
            ),
        )

    def history(
        self,
        type: str,
        id: str,
        *,
        limit: int | None = None,
        page_token: str | None = None,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> Reply:
        """List who changed a row, and when.

        Newest first. A merge is followed by the commits whose change it brought in.

        Args:
            type: The row's type.
            id: The row's id.
            limit: List at most this many (100).
            page_token: Fetch only the page that this `next_page_token` names.
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
        """
        return self._call(
            "history",
            given(
                type=type,
                id=id,
                limit=limit,
                page_token=page_token,
                branch=branch,
                snapshot=snapshot,
                at=moment(at),
                encoding="tagged",
            ),
        )

    def changes_poll(
        self,
        *,
        branch: str | None = None,
        start: str | None = None,
        cursor: str | None = None,
        kind: str | Sequence[str] | None = None,
        type: str | Sequence[str] | None = None,
        op: str | Sequence[str] | None = None,
        limit: int | None = None,
        page_token: str | None = None,
        wait: Duration | None = None,
    ) -> Reply:
        """List a branch's commits and their changes since a cursor.

        Keep the cursor that comes back, together with what you did with the blocks. After
        history_dropped, start again from a baseline.

        Args:
            branch: The branch whose commits to list. By default main.
            start: Where to begin: now (the default), beginning or after:COMMIT.
            cursor: Go on from where an earlier call ended.
            kind: Only nodes, or only edges.
            type: Only this type.
            op: Only this kind of change.
            limit: The most changes on a page: by default 1000, at most 8192.
            page_token: Fetch only the page that this `next_page_token` names.
            wait: If there is no change yet, wait this long for one.
        """
        return self._call(
            "changes_poll",
            given(
                branch=branch,
                start=start,
                cursor=cursor,
                kind=strings(kind),
                type=strings(type),
                op=strings(op),
                limit=limit,
                page_token=page_token,
                wait=seconds(wait),
                encoding="tagged",
            ),
        )

    def changes_apply(
        self,
        data: Content,
        *,
        branch: str | None = None,
        after: str | None = None,
        timeout: Duration | None = None,
        actor: str | None = None,
    ) -> Reply:
        """Replay another graph's change feed.

        Each block becomes one commit, of its schema and its rows together. It stops at a gap in the
        feed, also since an earlier call, and at a block that does not fit. A block sent again
        within a day is skipped.

        Args:
            branch: The branch that is to be the copy. By default main.
            after: The source's commit that the branch holds now, as after loading a baseline.
            timeout: How long a block may wait for its commit. By default 30.
            data: Bytes, a path or an open file.
        """
        return self._call(
            "changes_apply",
            given(branch=branch, after=after, timeout=seconds(timeout)),
            data=data,
            actor=actor,
        )

    def schema_plan(
        self, schema_source: str, *, branch: str | None = None, allow_data_loss: bool = False
    ) -> Reply:
        """Show the steps that would lead to a schema.

        Args:
            schema_source: The schema that is wanted.
            branch: The branch whose schema is to change. By default main.
            allow_data_loss: Needed to drop a type that has rows, or a property that has values.
        """
        return self._call(
            "schema_plan",
            given(
                schema_source=schema_source, branch=branch, allow_data_loss=allow_data_loss or None
            ),
        )

    def schema_apply(
        self,
        schema_source: str,
        *,
        branch: str | None = None,
        allow_data_loss: bool = False,
        replay_only: bool = UNSET,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Reply:
        """Migrate a branch to a schema.

        One ordinary commit, of all steps or none. It is safe beside other writers, and rewrites
        only rows that get new values. A type or a property that the schema leaves out is dropped.
        Write `@rename_from("old")` on what is renamed, `@default(value)` on a new required
        property, and `@convert_from(OldType, expression of $old)` on one whose values must be
        converted.

        Args:
            schema_source: The schema that is wanted.
            branch: The branch whose schema is to change. By default main.
            allow_data_loss: Needed to drop a type that has rows, or a property that has values.
            replay_only: Give the first result under the idempotency key, or else fail. Never write.
        """
        return self._call(
            "schema_apply",
            given(
                schema_source=schema_source, branch=branch, allow_data_loss=allow_data_loss or None
            ),
            {"replay_only": replay_only, **options},
            actor=actor,
        )

    def stream_token(
        self,
        type: str,
        id: str,
        *,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> Reply:
        """Show the token that a key's next streamed write must name.

        Args:
            type: The row's type: Task, node:Task or edge:Blocks.
            id: The row's id.
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
        """
        return self._call(
            "stream_token", given(type=type, id=id, branch=branch, snapshot=snapshot, at=moment(at))
        )

    def embed(
        self,
        *,
        branch: str | None = None,
        type: str | Sequence[str] | None = None,
        reembed_all: bool = False,
        message: str | None = None,
        actor: str | None = None,
    ) -> Reply:
        """Fill missing vectors, in a graph or in a load file.

        In a graph it fills each empty @embed property from its source property, and leaves a row
        alone if it changes meanwhile. It goes past a row that the provider refuses, names it, and
        exits with 1. The provider is chosen by OMNIGRAPH_EMBED_PROVIDER, OMNIGRAPH_EMBED_BASE_URL
        and OMNIGRAPH_EMBED_MODEL.

        Args:
            branch: The branch to fill. By default main.
            type: Only this type.
            reembed_all: Replace the vectors that are there too.
            message: A message to keep with each commit.
        """
        return self._call(
            "embed",
            given(
                branch=branch, type=strings(type), reembed_all=reembed_all or None, message=message
            ),
            actor=actor,
        )

    def blob_stat(
        self,
        entity: Literal["node", "edge"],
        type: str,
        id: str,
        property: str,
        *,
        branch: str | None = None,
        snapshot: str | None = None,
        at: datetime | str | None = None,
    ) -> Reply:
        """Show a Blob's size and ETag, or its external URI.

        Args:
            entity: Whether the row is a node or an edge.
            type: The row's type.
            id: The row's id.
            property: The Blob property.
            branch: The branch to read. By default main.
            snapshot: Read the graph as of this commit.
            at: Read the branch as it was at this time (ISO 8601; UTC without an offset).
        """
        return self._call(
            "blob_stat",
            given(
                entity=entity,
                type=type,
                id=id,
                property=property,
                branch=branch,
                snapshot=snapshot,
                at=moment(at),
            ),
        )

    def blob_put(
        self,
        entity: Literal["node", "edge"],
        type: str,
        id: str,
        property: str,
        data: Content,
        *,
        branch: str | None = None,
        if_match: str = UNSET,
        if_none_match: str = UNSET,
        replay_only: bool = UNSET,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Reply:
        """Store bytes of any size as the Blob of an existing row.

        Args:
            entity: Whether the row is a node or an edge.
            type: The row's type.
            id: The row's id.
            property: The Blob property.
            branch: The branch to write. By default main.
            if_match: Write only if the Blob has this ETag, or with * if there is one.
            if_none_match: Write only if it has not, or with * if the property is null.
            replay_only: Give the first result under the idempotency key, or else fail. Never write.
            data: Bytes, a path or an open file.
        """
        return self._call(
            "blob_put",
            given(entity=entity, type=type, id=id, property=property, branch=branch),
            {
                "if_match": if_match,
                "if_none_match": if_none_match,
                "replay_only": replay_only,
                **options,
            },
            data=data,
            actor=actor,
        )

    def blob_clear(
        self,
        entity: Literal["node", "edge"],
        type: str,
        id: str,
        property: str,
        *,
        branch: str | None = None,
        if_match: str = UNSET,
        if_none_match: str = UNSET,
        replay_only: bool = UNSET,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Reply:
        """Set a row's Blob to null.

        Args:
            entity: Whether the row is a node or an edge.
            type: The row's type.
            id: The row's id.
            property: The Blob property.
            branch: The branch to write. By default main.
            if_match: Write only if the Blob has this ETag, or with * if there is one.
            if_none_match: Write only if it has not, or with * if the property is null.
            replay_only: Give the first result under the idempotency key, or else fail. Never write.
        """
        return self._call(
            "blob_clear",
            given(entity=entity, type=type, id=id, property=property, branch=branch),
            {
                "if_match": if_match,
                "if_none_match": if_none_match,
                "replay_only": replay_only,
                **options,
            },
            actor=actor,
        )

    def cleanup(
        self,
        *,
        keep: int | None = None,
        older_than: Duration | None = None,
        confirm: bool = False,
        actor: str | None = None,
    ) -> Reply:
        """Drop old history and reclaim its storage.

        Also reclaims deleted branches and what crashed writers left. A commit is dropped only if
        every rule that is given allows it. Without --confirm it only says what it would remove. It
        is safe beside writers.

        Args:
            keep: Keep this many of each branch's latest commits.
            older_than: Drop only commits older than this, such as 7d.
            confirm: Really remove them.
        """
        return self._call(
            "cleanup",
            given(keep=keep, older_than=seconds(older_than), confirm=confirm or None),
            actor=actor,
        )

    def purge(
        self,
        type: str,
        ids: str | Sequence[str],
        *,
        property: str = UNSET,
        confirm: bool = False,
        actor: str | None = None,
    ) -> Reply:
        """Erase rows, or one property of them, from all history.

        From every commit of every branch, with a node's edges. It cannot be undone. Commit ids,
        versions and other rows stay. Without --confirm it only says what it would erase. It is safe
        beside writers.

        Args:
            type: The rows' type.
            ids: The rows' ids.
            property: Erase only this property's values, and keep the rows.
            confirm: Really erase them.
        """
        return self._call(
            "purge",
            given(type=type, ids=strings(ids), confirm=confirm or None),
            {"property": property},
            actor=actor,
        )

    def purges(self) -> Reply:
        """List who has purged, and when.

        Newest first. One that is not finished was cut short: run it again.
        """
        return self._call("purges", given())

    def verify(self) -> Reply:
        """Read everything, and check checksums and constraints.

        Exits 1 and names each damaged object in `problems`. It is safe beside writers.
        """
        return self._call("verify", given())

    def repair(self, *, from_: Path | None = None, actor: str | None = None) -> Reply:
        """Rebuild damaged objects that can be derived, or restore them from a backup.

        Ends with a verification, and exits 1 if damage is left. It changes no version and no
        commit, and is safe beside writers.

        Args:
            from_: A backup of this graph, for the objects that cannot be derived.
        """
        return self._call("repair", given(from_=place(from_)), actor=actor)

    def backup(self, destination: Path) -> Reply:
        """Copy the graph with its history, or bring such a copy up to date.

        The copy is a graph like any other, on local disk or S3; to restore it, back it up to a new
        place. It is safe beside writers.

        Args:
            destination: An empty place, or an earlier backup of this graph.
        """
        return self._call("backup", given(destination=place(destination)))


class AsyncOperations:
    snapshot = awaitable(Operations.snapshot)
    schema_show = awaitable(Operations.schema_show)
    optimize = awaitable(Operations.optimize)
    list_queries = awaitable(Operations.list_queries)
    lint = awaitable(Operations.lint)
    access = awaitable(Operations.access)
    branch_create = awaitable(Operations.branch_create)
    branch_list = awaitable(Operations.branch_list)
    branch_delete = awaitable(Operations.branch_delete)
    branch_merge = awaitable(Operations.branch_merge)
    commit_revert = awaitable(Operations.commit_revert)
    branch_diff = awaitable(Operations.branch_diff)
    branch_merge_base = awaitable(Operations.branch_merge_base)
    diff = awaitable(Operations.diff)
    commit_list = awaitable(Operations.commit_list)
    commit_show = awaitable(Operations.commit_show)
    operation_status = awaitable(Operations.operation_status)
    commit_publish = awaitable(Operations.commit_publish)
    commit_drop = awaitable(Operations.commit_drop)
    commit_changes = awaitable(Operations.commit_changes)
    history = awaitable(Operations.history)
    changes_poll = awaitable(Operations.changes_poll)
    changes_apply = awaitable(Operations.changes_apply)
    schema_plan = awaitable(Operations.schema_plan)
    schema_apply = awaitable(Operations.schema_apply)
    stream_token = awaitable(Operations.stream_token)
    embed = awaitable(Operations.embed)
    blob_stat = awaitable(Operations.blob_stat)
    blob_put = awaitable(Operations.blob_put)
    blob_clear = awaitable(Operations.blob_clear)
    cleanup = awaitable(Operations.cleanup)
    purge = awaitable(Operations.purge)
    purges = awaitable(Operations.purges)
    verify = awaitable(Operations.verify)
    repair = awaitable(Operations.repair)
    backup = awaitable(Operations.backup)
