/* Host memory for results and scratch. */
#include "memory.h"

#include "core/host_memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    /* Other arrays start near the start of a page. Half a page away, stores to this one do not
     * stall loads from those. */
    LARGE_OFFSET = 2048,
    HEADROOM_DIVISOR = 16,        /* untouched, so it costs nothing until a later call needs it */
    SLACK_DIVISOR = 2,            /* a spare block may be this part larger than the request */
    SPARE_BYTES_ON_MISS = 1 << 28 /* what stays spare when no block fits, which bounds the peak */
};

/* It lies just before the memory that it describes. */
typedef struct block {
    void *base;
    size_t mapped_bytes; /* 0 if it came from malloc */
    size_t bytes;
    struct block *next;
    bool stale; /* it has been spare for a whole sweep */
} block;

static struct {
    pthread_mutex_t lock;
    block *newest;
    bool sweeping;
} spare = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_size_t mapped_in_all;

static void lock_spare(void) {
    pthread_mutex_lock(&spare.lock);
}

static void unlock_spare(void) {
    pthread_mutex_unlock(&spare.lock);
}

static void unmap_all(block *list) {
    while (list != NULL) {
        const block gone = *list;
        (void)munmap(gone.base, gone.mapped_bytes);
        mapped_in_all -= gone.bytes;
        list = gone.next;
    }
}

/* Keeps the newest spare blocks that fit in `bytes`. */
static void trim_spare(size_t bytes) {
    lock_spare();
    block **link = &spare.newest;
    for (; *link != NULL && (*link)->bytes <= bytes; link = &(*link)->next) {
        bytes -= (*link)->bytes;
    }
    block *older = *link;
    *link = NULL;
    unlock_spare();
    unmap_all(older);
}

void lwi_py_release_spare_blocks(void) {
    trim_spare(0);
}

/* A thread that lives only while there are spare blocks. */
static void *sweep(void *unused) {
    for (bool more = true; more;) {
        sleep(1);
        lock_spare();
        block **link = &spare.newest;
        for (; *link != NULL && !(*link)->stale; link = &(*link)->next) {
            (*link)->stale = true;
        }
        block *stale = *link;
        *link = NULL;
        more = spare.sweeping = spare.newest != NULL;
        unlock_spare();
        unmap_all(stale);
    }
    return unused;
}

static bool start_sweeping(void) {
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&thread, NULL, sweep, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started && pthread_detach(thread) == 0;
}

static block *take_spare(size_t bytes) {
    lock_spare();
    block **link = &spare.newest;
    while (*link != NULL &&
           ((*link)->bytes < bytes || (*link)->bytes - bytes > bytes / SLACK_DIVISOR)) {
        link = &(*link)->next;
    }
    block *found = *link;
    if (found != NULL) {
        *link = found->next;
    }
    unlock_spare();
    return found;
}

static block *map_block(size_t needed) {
    if (mapped_in_all + needed > lwi_host_memory()) {
        return NULL;
    }
    const size_t bytes = needed + needed / HEADROOM_DIVISOR;
    const size_t mapped_bytes = HUGE_PAGE_BYTES + LARGE_OFFSET + bytes;
    char *base =
        mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        return NULL;
    }
    char *aligned = base + -(uintptr_t)base % HUGE_PAGE_BYTES;
    (void)madvise(aligned, LARGE_OFFSET + bytes, MADV_HUGEPAGE);
    block *header = (block *)(aligned + LARGE_OFFSET) - 1;
    *header = (block){.base = base, .mapped_bytes = mapped_bytes, .bytes = bytes};
    mapped_in_all += bytes;
    return header;
}

static block *small_block(size_t bytes) {
    void *base = NULL;
    if (posix_memalign(&base, ALIGNMENT, ALIGNMENT + bytes) != 0) {
        return NULL;
    }
    block *header = (block *)((char *)base + ALIGNMENT) - 1;
    *header = (block){.base = base, .bytes = bytes};
    return header;
}

static block *large_block(size_t bytes) {
    block *header = take_spare(bytes);
    if (header == NULL) {
        trim_spare(SPARE_BYTES_ON_MISS);
        header = map_block(bytes);
    }
    if (header == NULL) {
        trim_spare(0);
        header = map_block(bytes);
    }
    return header;
}

static void *allocate_block(void *user, size_t bytes) {
    (void)user;
    if (bytes > SIZE_MAX / 2) {
        return NULL;
    }
    block *header = bytes < LARGE_BYTES ? small_block(bytes) : large_block(bytes);
    return header != NULL ? header + 1 : NULL;
}

static void release_block(void *user, void *memory) {
    (void)user;
    if (memory == NULL) {
        return;
    }
    block *header = (block *)memory - 1;
    if (header->mapped_bytes == 0) {
        free(header->base);
        return;
    }
    lock_spare();
    header->stale = false;
    header->next = spare.newest;
    spare.newest = header;
    const bool sweeping = spare.sweeping = spare.sweeping || start_sweeping();
    unlock_spare();
    if (!sweeping) {
        trim_spare(0);
    }
}

const lw_allocator lwi_py_host_allocator = {allocate_block, release_block, NULL};

size_t lwi_py_block_bytes(const void *memory) {
    return ((const block *)memory - 1)->bytes;
}

static void start_child(void) {
    lwi_py_note_fork();
    spare.sweeping = false;
    unlock_spare();
    trim_spare(0);
}

void lwi_py_watch_forks(void) {
    (void)pthread_atfork(lock_spare, unlock_spare, start_child);
}
