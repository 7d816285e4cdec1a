/* The small loops around the exchanges. items.h has their work, for both devices. */
#ifndef LWI_MPI_STEPS_H
#define LWI_MPI_STEPS_H

#include "core/call.h"
#include "lanewise/neighbors.h"
#include "merge/keys.h"

LWI_BEGIN_C

typedef uint16_t lwi_address; /* a rank */

/* Keys from here on belong to a later rank: those of a greater number, and those of the same from
 * index `ties_from`, which is a multiple of LWI_TIE_STRIDE. */
typedef struct lwi_splitter {
    uint64_t number;
    int64_t ties_from;
} lwi_splitter;

enum { LWI_TIE_STRIDE = 256 };

typedef struct lwi_address_job {
    lw_type type;
    lwi_key_kind kind;
    lwi_key_order order;
    const void *keys;
    int64_t count;
    int ranks;
    const lwi_splitter *splitters; /* ranks - 1, rising */
    lwi_address *addresses;
} lwi_address_job;

LWI_DECLARE_BACKENDS(lwi_address_keys);

LWI_SCALAR bool lwi_is_past(lwi_splitter splitter, uint64_t number, int64_t index) {
    return (number > splitter.number) |
           ((number == splitter.number) & (index >= splitter.ties_from));
}

LWI_SCALAR lwi_address lwi_address_of(const lwi_address_job *job, uint64_t number, int64_t index) {
    int rank = 0;
    for (int left = job->ranks; left > 1; left -= left / 2) {
        rank += left / 2 & -(int)lwi_is_past(job->splitters[rank + left / 2 - 1], number, index);
    }
    return (lwi_address)rank;
}

/* Divides the domains of ranks `begin` up to `end` at their middle rank, whose number it has. */
typedef struct lwi_cut {
    int axis;
    double low; /* `low` and `high` bound the divided region on that axis */
    double plane;
    double high;
    int64_t ties_from; /* the global index from which points on the plane go to the upper side */
    double stretch;    /* how far along the axis a reach of 1 goes */
} lwi_cut;

/* A division of space among the ranks. Its axes are the points' own unless it is `framed`. */
typedef struct lwi_domains {
    lw_type type;
    int dimensions;
    int ranks;
    bool framed;
    double axes[LW_MAX_DIMENSIONS][LW_MAX_DIMENSIONS]; /* unit vectors */
    double periods[LW_MAX_DIMENSIONS];                 /* 0 for an open axis */
    const lwi_cut *cuts;
} lwi_domains;

typedef enum lwi_audience {
    LWI_OWNER,          /* the domain that a point lies in */
    LWI_OWNER_AND_HALO, /* every domain within `reach` */
    LWI_RIVALS          /* the other domains within the last of its k sums */
} lwi_audience;

/* Which domains some points go to. One that is not finite goes to none. */
typedef struct lwi_visits {
    lwi_domains domains;
    lwi_audience audience;
    const void *points;
    int64_t first;   /* the global index of point 0 */
    double reach;    /* or the greatest sum, for LWI_RIVALS */
    double farthest; /* that a particle may be from 0 */
    const void *sums;
    int64_t k;
    bool squares; /* the sums are of squares */

    uint64_t *flaw;
    int64_t *starts; /* of each point's visits; first their counts */
    lwi_address *addresses;
    int64_t *sources;
    int64_t *labels; /* a point's global index for its owner, and the complement for others */
} lwi_visits;

typedef enum lwi_mpi_step {
    LWI_FIND_HEADS,     /* an item is a flag */
    LWI_COUNT_VISITS,   /* a point */
    LWI_LIST_VISITS,    /* the same */
    LWI_LABEL_NEAREST,  /* one of the `found` indices, which becomes global */
    LWI_MERGE_NEAREST,  /* a `found` row, which joins its source's `best` one */
    LWI_TAKE_ROOTS,     /* one of the `best` sums */
    LWI_COUNT_OWNED,    /* a row of `from`, whose length goes to `to` unless it is a halo's */
    LWI_PLACE_RETURNED, /* a visit, whose row in `returned` is noted for its source */
    LWI_COPY_ROWS,      /* a row of `to`, as are the rest */
    LWI_ENCODE_ROWS,    /* `input` indices, by their labels, and `shifts`, to a word a pair */
    LWI_DECODE_ROWS,    /* and back, to `output` and `shifts`, either of which may be NULL */
    LWI_NUMBER_ROWS     /* every entry becomes `first` plus its row's number */
} lwi_mpi_step;

typedef struct lwi_nearest_rows {
    void *sums;
    int64_t *indices;
} lwi_nearest_rows;

typedef struct lwi_mpi_job {
    lwi_mpi_step step;
    int64_t items;
    const int64_t *labels;
    const int64_t *sources;
    union {
        struct {
            const uint8_t *flags;
            uint64_t *ends; /* the last head + 1, and the items from the first head on */
        } heads;
        lwi_visits visits;
        struct {
            lw_type type;
            int64_t k;
            lwi_nearest_rows found;
            lwi_nearest_rows best;
        } nearest;
        struct {
            int64_t *from; /* where each row starts in `input` */
            int64_t *to;   /* and in `output`, and then the end */
            const int64_t *returned;
            int64_t words; /* of 32 bits, in an entry */
            int64_t first;
            const void *input;
            void *output;
            int dimensions;
            int32_t *shifts;
            uint64_t *misfit; /* is raised if a shift does not fit its word */
        } rows;
    };
} lwi_mpi_job;

lwi_backend lwi_mpi_step_host, lwi_mpi_step_cuda;

lw_status lwi_run_mpi_step(lw_context *context, const lwi_mpi_job *job);

/* Only in a build with CUDA. */
lw_status lwi_allocate_pinned(size_t bytes, char **memory);
void lwi_free_pinned(char *memory);

LWI_END_C
#endif
