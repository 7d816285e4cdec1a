/* An exchange goes in rounds, each with one bounded message to and from every peer. That keeps
 * counts within MPI's int, and the pinned memory small. */
#include "mpi/exchange.h"

#include "lanewise/move.h"
#include "mpi/steps.h"

static const struct {
    int64_t samples_per_rank; /* shares then vary by about 3% */
    int64_t most_samples;
    int64_t most_sample_bytes;
} tuning = {1024, 1 << 18, 32 << 20};

lw_status lwi_take_traffic(lw_context *context, const lw_mpi_group *group, lwi_traffic *traffic) {
    const int64_t length = group->info.ranks + 1;
    LWI_TRY(lwi_take_host_items(context, 2 * length, sizeof(int64_t), (void *)&traffic->sent));
    traffic->received = traffic->sent + length;
    return LW_OK;
}

lw_status lwi_announce(lw_mpi_group *group, lwi_traffic traffic) {
    const int ranks = group->info.ranks;
    int64_t *counts = group->gathered;
    for (int rank = 0; rank < ranks; rank++) {
        counts[rank] = traffic.sent[rank + 1] - traffic.sent[rank];
    }
    LWI_TRY(lwi_vote(group, "announce", NULL, 0));
    LWI_TRY(
        lwi_check_link(group, group->link->transpose(group->link, counts, traffic.received + 1)));
    group->info.bytes_sent += (int64_t)sizeof *counts * (ranks - 1);
    traffic.received[0] = 0;
    for (int rank = 0; rank < ranks; rank++) {
        traffic.received[rank + 1] += traffic.received[rank];
    }
    return LW_OK;
}

typedef struct transfer {
    lw_context *context;
    lw_mpi_group *group;
    lwi_traffic traffic;
    int64_t item_size;
    const char *outgoing;
    char *incoming;
    bool staged;
    int64_t limit;    /* of a message, in bytes */
    int64_t done;     /* the bytes of earlier rounds, for each peer */
    lw_status copied; /* a failed copy must not stop the rounds, since peers wait for them */
} transfer;

typedef struct message {
    int64_t offset;
    int bytes;
} message;

static message message_of(const transfer *work, const int64_t *starts, int peer) {
    const int64_t offset = starts[peer] * work->item_size + work->done;
    const int64_t left = starts[peer + 1] * work->item_size - offset;
    return (message){offset, (int)lwi_max(0, lwi_min(left, work->limit))};
}

static void copy(transfer *work, const void *source, int64_t bytes, void *target) {
    if (work->copied == LW_OK) {
        work->copied = lw_copy(work->context, source, (size_t)bytes, target);
    }
}

static char *landing_of(const transfer *work, int peer, message in) {
    const lw_mpi_group *group = work->group;
    return work->staged ? group->pinned + group->round_bytes + peer * work->limit
                        : work->incoming + in.offset;
}

/* Ranks begin with different peers, so that they do not all press on one. */
static lw_status start_round(transfer *work, bool *any) {
    lw_mpi_group *group = work->group;
    lwi_link *link = group->link;
    *any = false;
    for (int turn = 1; turn < link->ranks; turn++) {
        const int peer = (link->rank + link->ranks - turn) % link->ranks;
        const message in = message_of(work, work->traffic.received, peer);
        if (in.bytes > 0) {
            *any = true;
            LWI_TRY(lwi_check_link(
                group, link->receive(link, peer, landing_of(work, peer, in), in.bytes)));
        }
    }
    for (int turn = 1; turn < link->ranks; turn++) {
        const int peer = (link->rank + turn) % link->ranks;
        const message out = message_of(work, work->traffic.sent, peer);
        if (out.bytes == 0) {
            continue;
        }
        const char *source = work->outgoing + out.offset;
        if (work->staged) {
            copy(work, source, out.bytes, group->pinned + peer * work->limit);
            source = group->pinned + peer * work->limit;
        }
        *any = true;
        group->info.bytes_sent += out.bytes;
        LWI_TRY(lwi_check_link(group, link->send(link, peer, source, out.bytes)));
    }
    return LW_OK;
}

static lw_status finish_round(transfer *work) {
    lwi_link *link = work->group->link;
    LWI_TRY(lwi_check_link(work->group, link->wait(link)));
    for (int peer = 0; work->staged && peer < link->ranks; peer++) {
        const message in = message_of(work, work->traffic.received, peer);
        if (peer != link->rank && in.bytes > 0) {
            copy(work, landing_of(work, peer, in), in.bytes, work->incoming + in.offset);
        }
    }
    work->done += work->limit;
    return LW_OK;
}

lw_status lwi_exchange(lw_context *context, lw_mpi_group *group, lwi_traffic traffic,
                       size_t item_size, const void *outgoing, void *incoming) {
    const lw_mpi_info *info = &group->info;
    transfer work = {context,
                     group,
                     traffic,
                     (int64_t)item_size,
                     outgoing,
                     incoming,
                     .staged = context->gpu != NULL && !info->cuda_aware,
                     .limit = group->round_bytes / info->ranks};
#ifdef LWI_WITH_CUDA
    if (work.staged && group->pinned == NULL) {
        LWI_TRY(lwi_allocate_pinned(2 * (size_t)group->round_bytes, &group->pinned));
    }
#endif
    const int64_t kept = traffic.sent[info->rank + 1] - traffic.sent[info->rank];
    if (kept > 0) {
        LWI_TRY(lw_copy(context, work.outgoing + traffic.sent[info->rank] * work.item_size,
                        (size_t)kept * item_size,
                        work.incoming + traffic.received[info->rank] * work.item_size));
    }
    LWI_TRY(lw_synchronize(context));
    LWI_TRY(lwi_vote(group, "exchange", NULL, 0));
    for (bool any = true; any;) {
        LWI_TRY(start_round(&work, &any));
        LWI_TRY(finish_round(&work));
    }
    return work.copied;
}

/* One from each of `count` equal stretches, at a scrambled place so that no period is met. */
static int64_t sampled_index(int64_t total, int64_t count, int64_t number) {
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t scrambled = (uint64_t)(number + 1) * golden;
    scrambled = (scrambled ^ scrambled >> 32) * golden;
    const int64_t stride = total / count;
    const int64_t within = (int64_t)((__uint128_t)scrambled * (uint64_t)stride >> 64);
    return number * stride + lwi_min(number, total % count) + within;
}

lw_status lwi_draw_sample(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                          size_t item_size, const void *items, lwi_sample *sample) {
    const int ranks = group->info.ranks;
    const int own = group->info.rank;
    const int size = (int)item_size;
    const int64_t wanted = lwi_min(tuning.samples_per_rank * ranks, tuning.most_samples);
    const int64_t count = lwi_min(lwi_min(wanted, tuning.most_sample_bytes / size),
                                  lwi_divide_up(starts[ranks], ranks));
    const int64_t item_words = lwi_divide_up(count * size, sizeof(int64_t));
    LWI_TRY(lwi_take_host_items(context, 2 * count + item_words + ranks, sizeof(int64_t),
                                (void *)&sample->indices));
    int64_t *local = sample->indices + count;
    sample->count = count;
    sample->items = (char *)(local + count);
    int *bytes = (int *)(local + count + item_words);
    int *offsets = bytes + ranks;
    for (int64_t number = 0; number < count; number++) {
        sample->indices[number] = sampled_index(starts[ranks], count, number);
        local[number] = sample->indices[number] - starts[own];
    }
    for (int rank = 0, number = 0; rank < ranks; rank++) {
        offsets[rank] = number * size;
        while (number < count && sample->indices[number] < starts[rank + 1]) {
            number++;
        }
        bytes[rank] = number * size - offsets[rank];
    }
    LWI_TRY(lw_gather(context, item_size, items, starts[own + 1] - starts[own], LW_I64,
                      local + offsets[own] / size, bytes[own] / size,
                      sample->items + offsets[own]));
    LWI_TRY(lwi_vote(group, "sample", NULL, 0));
    group->info.bytes_sent += (int64_t)bytes[own] * (ranks - 1);
    return lwi_check_link(group, group->link->complete(group->link, sample->items, bytes, offsets));
}
