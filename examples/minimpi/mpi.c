/* mpi.c - a teaching MPI: the arithmetic and the argument checks are here, and rte.h does the rest.
 *
 * Collectives send no messages, so MPI_ANY_TAG cannot catch one of theirs by mistake. Data travels
 * as it lies in memory, so the hosts must be of one architecture.
 */
#include "mpi.h"
#include "rte.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* MPI's calls take no context, so the library has to keep it. */
static rte_ctx *rte;
static const char *current_call;

/* ---- Errors ---- */

__attribute__((format(printf, 1, 2))) static _Noreturn void fatal(const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (rte)
        fprintf(stderr, "minimpi: rank %u: %s: %s\n", rte_self(rte)->name.rank, current_call,
                cause);
    else
        fprintf(stderr, "minimpi: %s: %s\n", current_call, cause);
    exit(MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE));
}

static void enter(const char *call)
{
    current_call = call;
    if (!rte)
        fatal("called before MPI_Init or after MPI_Finalize");
}

static void check(rte_status status)
{
    if (status != RTE_OK)
        fatal("%s", rte_last_error(rte));
}

static void *allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        fatal("out of memory");
    return memory;
}

/* memcpy(), except that an empty buffer may be NULL, as MPI allows. */
static void copy(void *to, const void *from, size_t size)
{
    if (size > 0)
        memcpy(to, from, size);
}

/* ---- Communicators: each is a run of the job's ranks ---- */

typedef struct communicator {
    uint32_t first;
    int rank, size;
    rte_group group;
} communicator;

static communicator world, self;

static const communicator *communicator_of(MPI_Comm comm)
{
    if (comm != MPI_COMM_WORLD && comm != MPI_COMM_SELF)
        fatal("there is no communicator %d", comm);
    return comm == MPI_COMM_WORLD ? &world : &self;
}

static rte_name name_of(const communicator *c, int rank)
{
    if (rank < 0 || rank >= c->size)
        fatal("there is no rank %d in a communicator of %d", rank, c->size);
    return (rte_name){ rte_self(rte)->name.job, c->first + (uint32_t)rank };
}

int MPI_Init(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    current_call = __func__;
    rte_ctx *joined;
    if (rte_init(&joined) != RTE_OK)
        fatal("%s", rte_last_error(joined));
    rte = joined;

    static rte_name everyone;
    const rte_peer *me = rte_self(rte);
    everyone = (rte_name){ me->name.job, RTE_ANY_RANK };
    world = (communicator){ 0, (int)me->name.rank, (int)me->job_size, { &everyone, 1 } };
    self = (communicator){ me->name.rank, 0, 1, { &me->name, 1 } };
    return MPI_SUCCESS;
}

int MPI_Finalize(void)
{
    enter(__func__);
    rte_status status = rte_finalize(rte);
    rte = NULL;
    if (status != RTE_OK)
        fatal("another process has failed");
    return MPI_SUCCESS;
}

int MPI_Abort(MPI_Comm comm, int code)
{
    (void)comm;
    fflush(NULL);
    if (rte)
        rte_abort(rte, code);
    _Exit(code);
}

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    enter(__func__);
    *rank = communicator_of(comm)->rank;
    return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    enter(__func__);
    *size = communicator_of(comm)->size;
    return MPI_SUCCESS;
}

int MPI_Get_processor_name(char *name, int *length)
{
    enter(__func__);
    snprintf(name, MPI_MAX_PROCESSOR_NAME, "%s", rte_self(rte)->host);
    *length = (int)strlen(name);
    return MPI_SUCCESS;
}

double MPI_Wtime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* ---- Datatypes and operations ---- */

/* Combines the element `from` into `into`, or returns false if `op` is not for this type. */
typedef bool combiner(MPI_Op op, void *into, const void *from);

/* clang-format off */
#define ARITHMETIC                                                \
    case MPI_MAX:  *a = *a > b ? *a : b;   return true;           \
    case MPI_MIN:  *a = *a < b ? *a : b;   return true;           \
    case MPI_SUM:  *a = (element)(*a + b); return true;           \
    case MPI_PROD: *a = (element)(*a * b); return true;
#define ARITHMETIC_AND_LOGIC ARITHMETIC                           \
    case MPI_LAND: *a = *a && b;           return true;           \
    case MPI_LOR:  *a = *a || b;           return true;           \
    case MPI_LXOR: *a = !*a != !b;         return true;           \
    case MPI_BAND: *a = (element)(*a & b); return true;           \
    case MPI_BOR:  *a = (element)(*a | b); return true;           \
    case MPI_BXOR: *a = (element)(*a ^ b); return true;
#define WINS_TIE (b.value == a->value && b.index < a->index)
#define LOCATION                                                                   \
    case MPI_MAXLOC: if (b.value > a->value || WINS_TIE) *a = b; return true;      \
    case MPI_MINLOC: if (b.value < a->value || WINS_TIE) *a = b; return true;
#define PAIR(type) struct { type value; int index; }

#define EACH_TYPE(X)                                                    \
    X(MPI_CHAR,               char,               ARITHMETIC_AND_LOGIC) \
    X(MPI_SIGNED_CHAR,        signed char,        ARITHMETIC_AND_LOGIC) \
    X(MPI_UNSIGNED_CHAR,      unsigned char,      ARITHMETIC_AND_LOGIC) \
    X(MPI_BYTE,               unsigned char,      ARITHMETIC_AND_LOGIC) \
    X(MPI_SHORT,              short,              ARITHMETIC_AND_LOGIC) \
    X(MPI_UNSIGNED_SHORT,     unsigned short,     ARITHMETIC_AND_LOGIC) \
    X(MPI_INT,                int,                ARITHMETIC_AND_LOGIC) \
    X(MPI_UNSIGNED,           unsigned,           ARITHMETIC_AND_LOGIC) \
    X(MPI_LONG,               long,               ARITHMETIC_AND_LOGIC) \
    X(MPI_UNSIGNED_LONG,      unsigned long,      ARITHMETIC_AND_LOGIC) \
    X(MPI_LONG_LONG,          long long,          ARITHMETIC_AND_LOGIC) \
    X(MPI_UNSIGNED_LONG_LONG, unsigned long long, ARITHMETIC_AND_LOGIC) \
    X(MPI_FLOAT,              float,              ARITHMETIC)           \
    X(MPI_DOUBLE,             double,             ARITHMETIC)           \
    X(MPI_LONG_DOUBLE,        long double,        ARITHMETIC)           \
    X(MPI_2INT,               PAIR(int),          LOCATION)             \
    X(MPI_LONG_INT,           PAIR(long),         LOCATION)             \
    X(MPI_FLOAT_INT,          PAIR(float),        LOCATION)             \
    X(MPI_DOUBLE_INT,         PAIR(double),       LOCATION)

#define DEFINE_COMBINER(name, type, cases)                              \
    static bool combine_##name(MPI_Op op, void *into, const void *from) \
    {                                                                   \
        typedef type element;                                           \
        element *a = into, b = *(const element *)from;                  \
        switch (op) { cases }                                           \
        return false;                                                   \
    }
#define DESCRIBE(name, type, cases) [name] = { sizeof(type), combine_##name },

EACH_TYPE(DEFINE_COMBINER)
static const struct { size_t size; combiner *combine; } types[] = { EACH_TYPE(DESCRIBE) };
/* clang-format on */

static size_t size_of(int count, MPI_Datatype type)
{
    if (type <= MPI_DATATYPE_NULL || (size_t)type >= sizeof types / sizeof *types)
        fatal("there is no datatype %d", type);
    if (count < 0)
        fatal("the count is negative: %d", count);
    return (size_t)count * types[type].size;
}

/* ---- Messages ---- */

typedef struct minimpi_transfer {
    const communicator *comm;
    rte_request *request; /* NULL if the other side is MPI_PROC_NULL */
    rte_envelope envelope;
} transfer;

static rte_name source_of(const communicator *c, int from)
{
    if (from != MPI_ANY_SOURCE)
        return name_of(c, from);
    return c->group.members[0]; /* everyone, or this process */
}

static uint32_t tag_of(int tag)
{
    if (tag < 0)
        fatal("the tag is negative: %d", tag);
    return (uint32_t)tag;
}

static uint32_t pattern_of(int tag)
{
    return tag == MPI_ANY_TAG ? RTE_ANY_TAG : tag_of(tag);
}

static transfer *new_transfer(MPI_Comm comm)
{
    transfer *t = allocate(sizeof *t);
    t->comm = communicator_of(comm);
    return t;
}

static transfer *start_send(const void *data, size_t size, int to, int tag, MPI_Comm comm)
{
    transfer *t = new_transfer(comm);
    if (to != MPI_PROC_NULL)
        check(rte_send(rte, name_of(t->comm, to), tag_of(tag), data, size, &t->request));
    return t;
}

static transfer *start_receive(void *buffer, size_t room, int from, int tag, MPI_Comm comm)
{
    transfer *t = new_transfer(comm);
    if (from != MPI_PROC_NULL)
        check(rte_receive(rte, source_of(t->comm, from), pattern_of(tag), buffer, room,
                          &t->envelope, &t->request));
    return t;
}

/* Waits for a transfer and frees it. */
static int finish(transfer *t, MPI_Status *status)
{
    MPI_Status result = { t ? MPI_PROC_NULL : MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_SUCCESS, 0 };
    if (t && t->request) {
        check(rte_wait(rte, t->request, RTE_FOREVER));
        result.MPI_SOURCE = (int)(t->envelope.from.rank - t->comm->first);
        result.MPI_TAG = (int)t->envelope.tag;
        result.size = t->envelope.size;
    }
    if (status != MPI_STATUS_IGNORE)
        *status = result;
    free(t);
    return MPI_SUCCESS;
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    enter(__func__);
    return finish(start_send(data, size_of(count, type), to, tag, comm), MPI_STATUS_IGNORE);
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    enter(__func__);
    return finish(start_receive(buffer, size_of(count, type), from, tag, comm), status);
}

int MPI_Sendrecv(const void *data, int send_count, MPI_Datatype send_type, int to, int send_tag,
                 void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                 MPI_Status *status)
{
    enter(__func__);
    /* A large send waits to be asked for, so in a ring everyone has to ask first. */
    transfer *incoming = start_receive(buffer, size_of(count, type), from, tag, comm);
    finish(start_send(data, size_of(send_count, send_type), to, send_tag, comm), MPI_STATUS_IGNORE);
    return finish(incoming, status);
}

int MPI_Probe(int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    enter(__func__);
    transfer *t = new_transfer(comm);
    if (from != MPI_PROC_NULL)
        check(rte_probe(rte, source_of(t->comm, from), pattern_of(tag), &t->envelope, &t->request));
    return finish(t, status);
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count)
{
    enter(__func__);
    size_t element = size_of(1, type);
    *count = status->size % element ? MPI_UNDEFINED : (int)(status->size / element);
    return MPI_SUCCESS;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    enter(__func__);
    *request = start_send(data, size_of(count, type), to, tag, comm);
    return MPI_SUCCESS;
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    enter(__func__);
    *request = start_receive(buffer, size_of(count, type), from, tag, comm);
    return MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    enter(__func__);
    finish(*request, status);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses)
{
    for (int i = 0; i < count; i++)
        MPI_Wait(&requests[i], statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i]);
    return MPI_SUCCESS;
}

/* ---- Collectives ---- */

static bool is_root(const communicator *c, int root)
{
    return name_of(c, root).rank == rte_self(rte)->name.rank;
}

/* Returns the data of every rank, for the caller to free. */
static rte_block *collect(const communicator *c, const void *data, size_t size)
{
    rte_block *blocks;
    check(rte_allgather(rte, &c->group, data, size, &blocks, NULL));
    return blocks;
}

static const void *contents(const rte_block *block, size_t size)
{
    if (block->size != size)
        fatal("expected %zu bytes from rank %u, not %zu", size, block->from.rank, block->size);
    return block->data;
}

int MPI_Barrier(MPI_Comm comm)
{
    enter(__func__);
    check(rte_barrier(rte, &communicator_of(comm)->group, NULL));
    return MPI_SUCCESS;
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    enter(__func__);
    const communicator *c = communicator_of(comm);
    check(rte_broadcast(rte, &c->group, name_of(c, root), buffer, size_of(count, type), NULL));
    return MPI_SUCCESS;
}

/* The root gives everything and the others nothing; each then takes its share. */
int MPI_Scatter(const void *data, int send_count, MPI_Datatype send_type, void *buffer, int count,
                MPI_Datatype type, int root, MPI_Comm comm)
{
    enter(__func__);
    const communicator *c = communicator_of(comm);
    size_t given = is_root(c, root) ? size_of(send_count, send_type) * (size_t)c->size : 0;
    rte_block *blocks = collect(c, data, given);
    if (buffer != MPI_IN_PLACE) {
        size_t share = size_of(count, type);
        const char *shares = contents(&blocks[root], share * (size_t)c->size);
        copy(buffer, shares + share * (size_t)c->rank, share);
    }
    free(blocks);
    return MPI_SUCCESS;
}

/* A rank that does not `keep` the result has no buffer, and its count and type mean nothing. */
static int gather(const communicator *c, bool keep, const void *data, int send_count,
                  MPI_Datatype send_type, char *buffer, int count, MPI_Datatype type)
{
    size_t share = keep ? size_of(count, type) : 0;
    rte_block *blocks = data == MPI_IN_PLACE ? collect(c, buffer + share * (size_t)c->rank, share)
                                             : collect(c, data, size_of(send_count, send_type));
    for (int rank = 0; keep && rank < c->size; rank++)
        copy(buffer + share * (size_t)rank, contents(&blocks[rank], share), share);
    free(blocks);
    return MPI_SUCCESS;
}

int MPI_Gather(const void *data, int send_count, MPI_Datatype send_type, void *buffer, int count,
               MPI_Datatype type, int root, MPI_Comm comm)
{
    enter(__func__);
    const communicator *c = communicator_of(comm);
    return gather(c, is_root(c, root), data, send_count, send_type, buffer, count, type);
}

int MPI_Allgather(const void *data, int send_count, MPI_Datatype send_type, void *buffer, int count,
                  MPI_Datatype type, MPI_Comm comm)
{
    enter(__func__);
    return gather(communicator_of(comm), true, data, send_count, send_type, buffer, count, type);
}

/* Everyone combines in the order of the ranks, and so rounds in the same way. */
static int reduce(const communicator *c, bool keep, const void *data, char *result, int count,
                  MPI_Datatype type, MPI_Op op)
{
    size_t size = size_of(count, type);
    rte_block *blocks = collect(c, data == MPI_IN_PLACE ? result : data, size);
    if (keep)
        copy(result, contents(&blocks[0], size), size);
    for (int rank = 1; keep && rank < c->size; rank++) {
        const char *operand = contents(&blocks[rank], size);
        for (size_t at = 0; at < size; at += types[type].size)
            if (!types[type].combine(op, result + at, operand + at))
                fatal("the operation is not defined for this datatype");
    }
    free(blocks);
    return MPI_SUCCESS;
}

int MPI_Reduce(const void *data, void *result, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    enter(__func__);
    const communicator *c = communicator_of(comm);
    return reduce(c, is_root(c, root), data, result, count, type, op);
}

int MPI_Allreduce(const void *data, void *result, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    enter(__func__);
    return reduce(communicator_of(comm), true, data, result, count, type, op);
}
