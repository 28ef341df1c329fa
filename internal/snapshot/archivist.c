/* archivist.c - answers the ranks' questions about snapshots, one after another.
 *
 * It never waits for a rank. The ranks agree among themselves when a draft begins and ends.
 */
#include "internal/snapshot/archivist.h"

#ifndef RTE_MINIMAL

#include "internal/base/list.h"
#include "internal/base/process.h"
#include "internal/protocol/question.h"
#include "internal/snapshot/snapshot.h"
#include "internal/snapshot/state_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { ARCHIVIST_SOCKET = 3 };

typedef struct archivist {
    const rte_recovery_spec *plan;
    struct event_base *base;
    rte_link *link;
    uint32_t first_sequence, next_sequence; /* of this run's own snapshots */

    rte_snapshot source; /* what the job has gone on from; no path if nothing */
    rte_pool source_pool;
    uint32_t first_since_source;

    rte_snapshot draft; /* no path if there is none */
    uint32_t ranks_stored;
    rte_error draft_failure;
    rte_pool draft_pool;

    rte_list streams, queue;
    uint32_t stream_count;
} archivist;

typedef struct archive_question {
    archivist *archive;
    rte_name asker;
    uint32_t request, job_size;
} archive_question;

typedef struct state_stream {
    rte_node node;
    archive_question opening;
    bool writing;
    rte_state_file file; /* once it has had its turn */
} state_stream;

/* Out of memory we just end, which the launcher reports. */
static void *needed(void *memory)
{
    if (!memory)
        _exit(RTE_EXIT_RUNTIME);
    return memory;
}

static void tell_launcher(archivist *archive, rte_archive_message type, rte_writer *body,
                          rte_bytes data)
{
    needed(rte_link_say(archive->link, type, body, data) ? archive : NULL);
}

static rte_writer answer_to(const archive_question *question, rte_status status)
{
    rte_writer body = { 0 };
    rte_write_name(&body, question->asker);
    rte_write_u32(&body, question->request);
    rte_write_u32(&body, status);
    return body;
}

static void send_answer(const archive_question *question, rte_writer *answer)
{
    tell_launcher(question->archive, RTE_ARCHIVE_ANSWER, answer, (rte_bytes){ 0 });
}

/* An answer with no fields, or a refusal. NULL stands for success. */
static void send_outcome(const archive_question *question, const rte_error *outcome)
{
    rte_writer answer = answer_to(question, outcome ? outcome->status : RTE_OK);
    if (outcome && outcome->status != RTE_OK)
        rte_write_string(&answer, outcome->text);
    send_answer(question, &answer);
}

static void refuse_out_of_turn(const archive_question *question)
{
    send_outcome(question, &(rte_error){ RTE_EINVAL, "the ranks' calls do not match" });
}

/* Streams */

static void note_stored(archivist *archive, uint32_t rank, rte_digest digest)
{
    archive->draft.manifest.ranks[rank].digest = digest;
    archive->ranks_stored++;
}

static void give_turns(archivist *archive)
{
    while (archive->queue.first && archive->stream_count < RTE_STREAMING_RANKS) {
        state_stream *stream = rte_list_pop(&archive->queue);
        const rte_snapshot *snapshot = stream->writing ? &archive->draft : &archive->source;
        rte_state_open(&stream->file, snapshot->path, stream->opening.asker.rank,
                       snapshot->manifest.compression, stream->writing);
        rte_list_append(&archive->streams, stream);
        archive->stream_count++;
        send_outcome(&stream->opening, NULL);
    }
}

/* Those of one rank, or with RTE_ANY_RANK all. */
static void drop_streams(archivist *archive, uint32_t rank)
{
    rte_list *lists[] = { [false] = &archive->queue, [true] = &archive->streams };
    for (int is_open = false; is_open <= true; is_open++)
        RTE_EACH(state_stream, stream, lists[is_open]) {
            if (rank != RTE_ANY_RANK && rank != stream->opening.asker.rank)
                continue;
            if (is_open) {
                rte_state_abandon(&stream->file);
                archive->stream_count--;
            }
            rte_list_remove(lists[is_open], stream);
            free(stream);
        }
    give_turns(archive);
}

static void serve_open(const archive_question *question, rte_reader *fields)
{
    archivist *archive = question->archive;
    bool writing = rte_read_u32(fields);
    if (question->asker.rank >= (writing ? archive->draft : archive->source).manifest.size) {
        refuse_out_of_turn(question);
        return;
    }
    state_stream *stream = needed(malloc(sizeof *stream));
    *stream = (state_stream){ .opening = *question, .writing = writing };
    rte_list_append(&archive->queue, stream);
    give_turns(archive);
}

/* If the asker has none, the question is refused. */
static state_stream *stream_of_asker(const archive_question *question)
{
    RTE_EACH(state_stream, stream, &question->archive->streams)
        if (stream->opening.asker.rank == question->asker.rank)
            return stream;
    refuse_out_of_turn(question);
    return NULL;
}

static void serve_piece(const archive_question *question, rte_reader *fields)
{
    state_stream *stream = stream_of_asker(question);
    if (!stream)
        return;
    uint8_t piece[RTE_STATE_PIECE];
    size_t size = stream->writing ? 0 : rte_state_read(&stream->file, piece, sizeof piece);
    if (stream->writing)
        rte_state_write(&stream->file, rte_read_rest(fields));
    if (stream->file.failure.status != RTE_OK) {
        send_outcome(question, &stream->file.failure);
        return;
    }
    rte_writer answer = answer_to(question, RTE_OK);
    tell_launcher(question->archive, RTE_ARCHIVE_ANSWER, &answer, (rte_bytes){ piece, size });
}

static void serve_close(const archive_question *question, rte_reader *fields)
{
    archivist *archive = question->archive;
    uint32_t rank = question->asker.rank;
    state_stream *stream = stream_of_asker(question);
    if (!stream)
        return;
    rte_digest digest =
        (stream->writing ? archive->draft : archive->source).manifest.ranks[rank].digest;
    rte_status status = rte_state_close(&stream->file, &digest);
    if (stream->writing && status == RTE_OK && digest.size == rte_read_u64(fields))
        note_stored(archive, rank, digest);
    else if (stream->writing && archive->draft_failure.status == RTE_OK)
        archive->draft_failure = stream->file.failure;
    send_outcome(question, &stream->file.failure);
    drop_streams(archive, rank);
}

/* Drafts */

static void end_draft(archivist *archive)
{
    drop_streams(archive, RTE_ANY_RANK);
    if (archive->draft.path)
        rte_drafts_discard(archive->plan->directory);
    archive->draft = (rte_snapshot){ 0 };
    archive->ranks_stored = 0;
    archive->draft_failure.status = RTE_OK;
    rte_pool_clear(&archive->draft_pool);
}

static void refuse_draft(const archive_question *question)
{
    archivist *archive = question->archive;
    rte_error why;
    rte_fail(&why, RTE_ESYSTEM, "cannot save a snapshot in %s: %s", archive->plan->directory,
             archive->draft_failure.status ? archive->draft_failure.text
                                           : "a rank's state did not arrive");
    end_draft(archive);
    send_outcome(question, &why);
}

static void serve_draft(const archive_question *question, rte_reader *fields)
{
    (void)fields;
    archivist *archive = question->archive;
    const rte_recovery_spec *plan = archive->plan;
    rte_pool *pool = &archive->draft_pool;
    end_draft(archive);
    if (!(archive->draft.path = rte_draft_begin(plan->directory, pool, &archive->draft_failure))) {
        refuse_draft(question);
        return;
    }
    archive->draft.manifest = (rte_manifest){
        .job = question->asker.job,
        .compression = plan->compression,
        .command = plan->command,
        .ranks = needed(rte_pool_alloc(pool, question->job_size, sizeof(rte_saved_rank))),
        .size = question->job_size
    };
    rte_writer answer = answer_to(question, RTE_OK);
    rte_write_string(&answer, archive->draft.path);
    rte_write_u32(&answer, plan->compression);
    send_answer(question, &answer);
}

static void serve_stored(const archive_question *question, rte_reader *fields)
{
    rte_digest digest = { .size = rte_read_u64(fields) };
    digest.checksum = rte_read_u64(fields);
    if (question->asker.rank >= question->archive->draft.manifest.size) {
        refuse_out_of_turn(question);
        return;
    }
    /* A host may see the draft and yet write elsewhere, as through an overlay. */
    const rte_snapshot *draft = &question->archive->draft;
    if (!rte_state_is_there(draft->path, question->asker.rank, draft->manifest.compression)) {
        send_outcome(question, &(rte_error){ RTE_ENOTFOUND, "the directory is not shared" });
        return;
    }
    note_stored(question->archive, question->asker.rank, digest);
    send_outcome(question, NULL);
}

/* One that a restart has had to give up would not fit the ranks' hosts. */
static void leave_out_policy(rte_strings *options, rte_pool *pool)
{
    rte_strings all = *options;
    *options = (rte_strings){ 0 };
    for (size_t i = 0; i < all.count; i++)
        if (!rte_starts_with(all.items[i], "--map-by ") &&
            !rte_starts_with(all.items[i], "--rank-by ") &&
            !rte_starts_with(all.items[i], "--bind-to "))
            rte_strings_add(options, pool, all.items[i]);
    needed(pool->failed ? NULL : pool);
}

static void serve_commit(const archive_question *question, rte_reader *fields)
{
    archivist *archive = question->archive;
    const char *directory = archive->plan->directory;
    rte_manifest *manifest = &archive->draft.manifest;
    bool has_policy = rte_read_u32(fields);
    if (!has_policy)
        leave_out_policy(&manifest->command.options, &archive->draft_pool);
    for (uint32_t rank = 0; rank < manifest->size; rank++) {
        const char *user = rte_read_optional_string(fields), *host = rte_read_string(fields);
        manifest->ranks[rank].host =
            user ? needed(rte_pool_format(&archive->draft_pool, "%s@%s", user, host)) : host;
        manifest->ranks[rank].program = rte_read_u32(fields);
    }
    char now[32];
    strftime(now, sizeof now, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
    manifest->time = now;
    manifest->sequence = archive->next_sequence;
    if (archive->ranks_stored != question->job_size) {
        refuse_draft(question);
        return;
    }
    archive->next_sequence++; /* even a failure may have used the name */
    if (rte_draft_commit(directory, archive->draft.path, manifest, &archive->draft_failure)) {
        refuse_draft(question);
        return;
    }
    rte_writer saved = rte_body_of(manifest->sequence);
    tell_launcher(archive, RTE_ARCHIVE_SAVED, &saved, (rte_bytes){ 0 });
    rte_snapshots_prune(directory, archive->plan->keep, archive->source.manifest.sequence,
                        archive->first_since_source);
    send_outcome(question, NULL);
    rte_link_flush(archive->link); /* the ranks go on while the old files are removed */
    end_draft(archive);
}

/* Going on from a snapshot */

static void serve_find(const archive_question *question, rte_reader *fields)
{
    (void)fields;
    const rte_snapshot *source = &question->archive->source;
    if (question->asker.rank >= source->manifest.size) {
        send_outcome(question, &(rte_error){ RTE_ENOTFOUND, RTE_NO_SNAPSHOT });
        return;
    }
    rte_writer answer = answer_to(question, RTE_OK);
    rte_write_string(&answer, source->path);
    rte_write_u32(&answer, source->manifest.compression);
    rte_write_u64(&answer, source->manifest.ranks[question->asker.rank].digest.size);
    rte_write_u64(&answer, source->manifest.ranks[question->asker.rank].digest.checksum);
    send_answer(question, &answer);
}

static void tell_ready(archivist *archive, const rte_error *outcome)
{
    archive->first_since_source = archive->next_sequence;
    rte_writer body = rte_body_of(outcome->status);
    rte_write_string(&body, outcome->text);
    rte_write_u32(&body, archive->source.manifest.sequence);
    tell_launcher(archive, RTE_ARCHIVE_READY, &body, (rte_bytes){ 0 });
}

static void tell_damage(void *archive, const char *why)
{
    rte_writer body = { 0 };
    rte_write_string(&body, why);
    tell_launcher(archive, RTE_ARCHIVE_DAMAGE, &body, (rte_bytes){ 0 });
}

/* Our own snapshots come first, and then the one that we began from and those before it. */
static void choose_source(archivist *archive)
{
    const rte_recovery_spec *plan = archive->plan;
    rte_snapshot_search searches[] = {
        { plan->directory, archive->first_sequence, RTE_MAX_SEQUENCE, tell_damage, archive },
        { plan->origin_directory, 1, plan->origin, tell_damage, archive }
    };
    end_draft(archive);
    rte_pool_clear(&archive->source_pool);
    rte_error outcome = { .status = RTE_OK };
    rte_status status = RTE_ENOTFOUND;
    for (size_t i = 0; i < RTE_COUNT(searches) && status == RTE_ENOTFOUND; i++)
        if (searches[i].directory)
            status = rte_snapshot_choose(&searches[i], &archive->source_pool, &archive->source,
                                         &outcome);
    if (status != RTE_OK)
        archive->source = (rte_snapshot){ 0 };
    tell_ready(archive, &outcome);
}

/* Life cycle */

static void take_question(archivist *archive, rte_reader *body)
{
    static void (*const servers[])(const archive_question *, rte_reader *fields) = {
        [RTE_ASK_DRAFT] = serve_draft,       [RTE_ASK_STORED] = serve_stored,
        [RTE_ASK_COMMIT] = serve_commit,     [RTE_ASK_FIND_STATE] = serve_find,
        [RTE_ASK_OPEN_STATE] = serve_open,   [RTE_ASK_STATE_PIECE] = serve_piece,
        [RTE_ASK_CLOSE_STATE] = serve_close,
    };
    archive_question question = { .archive = archive, .asker = rte_read_name(body) };
    question.request = rte_read_u32(body);
    question.job_size = rte_read_u32(body);
    servers[rte_read_u32(body)](&question, body);
}

static void on_archive_order(void *archive, const rte_message *message)
{
    rte_reader body = rte_reading(message->head);
    if (message->type == RTE_ARCHIVE_QUESTION)
        take_question(archive, &body);
    else if (message->type == RTE_ARCHIVE_FORGET)
        drop_streams(archive, rte_read_u32(&body));
    else
        choose_source(archive);
}

static void on_launcher_left(void *archive, int error)
{
    (void)error;
    end_draft(archive);
    _exit(0);
}

/* Signals stay blocked: Ctrl-C is the launcher's to act on, and a limit on the size of files is
 * then an error like any other. Its terminal and pipes are not ours to hold open. */
static bool detach_archivist(int socket)
{
    rte_reset_signals();
    if (dup2(socket, ARCHIVIST_SOCKET) < 0)
        return false;
    rte_close_from(ARCHIVIST_SOCKET + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(ARCHIVIST_SOCKET, fd);
    return setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           prctl(PR_SET_NAME, "rte-archivist") == 0;
}

_Noreturn void rte_archivist_main(const rte_recovery_spec *plan, int socket)
{
    archivist archive = { .plan = plan };
    archive.base = needed(detach_archivist(socket) ? rte_event_base_new() : NULL);
    archive.link =
        needed(rte_link_open(archive.base, ARCHIVIST_SOCKET,
                             (rte_link_owner){ on_archive_order, on_launcher_left, &archive }));

    rte_error outcome = { .status = RTE_OK };
    bool goes_on = plan->origin && rte_is_same_path(plan->origin_directory, plan->directory);
    if (rte_snapshots_claim(plan->directory, goes_on, &archive.next_sequence, &outcome) == RTE_OK &&
        plan->origin &&
        rte_snapshot_load(plan->origin_directory, plan->origin, &archive.source_pool,
                          &archive.source, &outcome) != RTE_OK)
        rte_fail(&outcome, RTE_ESYSTEM, "cannot read snapshot %u in %s: %s", plan->origin,
                 plan->origin_directory, outcome.text);
    archive.first_sequence = archive.next_sequence =
        RTE_MAX(archive.next_sequence, plan->origin + 1);
    tell_ready(&archive, &outcome);
    event_base_dispatch(archive.base);
    _exit(RTE_EXIT_RUNTIME);
}

#endif
