/* What a GPU's counting keeps for its writing: the hits of each of a particle's strips, as bits. */
#ifndef LWI_CHUNKS_CUH
#define LWI_CHUNKS_CUH

#include "cuda/packet.cuh"
#include "particles/probes.cuh"

enum { LWI_STRIPS = 9, LWI_WORD_SLOTS = 32, LWI_CHUNK_SLOTS = 64 };

/* Hits among 64 slots. A strip's head is its only chunk with any, or else describes a list. */
struct alignas(16) lwi_chunk {
    union {
        uint32_t first; /* slot */
        uint32_t chunks;
    };
    uint32_t hits; /* before it in the strip; if it describes a list, those in that */
    union {
        uint64_t mask; /* the first slot is the highest bit */
        int64_t list;  /* its start in job.kept_lists */
    };
};

/* The compiler would move the unions' halves one by one. */
LWI_DEVICE lwi_chunk lwi_read_chunk(const lwi_chunk *chunk) {
    return lwi_bit_cast<lwi_chunk>(lwi_read_bits(chunk));
}

LWI_DEVICE void lwi_store_chunk(lwi_chunk *target, lwi_chunk chunk) {
    *reinterpret_cast<uint4 *>(target) = lwi_bit_cast<uint4>(chunk);
}

LWI_DEVICE lwi_chunk *lwi_head_of(const lwi_particle_job &job, int64_t rank, int strip) {
    return job.kept_heads + strip * job.listed + rank;
}

/* After a census with `unkept`, searches again for the lists, in scratch of the exact size. */
lw_status lwi_keep_all_chunks(lw_context *context, lwi_particle_job &job);

#endif
