/* Damages sound files at random, the same way in every run, and reads them.
 * With a folder as its argument, it writes sound files there instead, as FORMAT/NUMBER. */
#include "formats.h"

#include <sys/stat.h>

enum { SEEDS = 64, DAMAGED_COPIES = 20, LONGEST_STRETCH = 40 };

static void damage(uint64_t *state, buffer *file) {
    const int64_t at = random_below(state, file->count) >> random_below(state, 2) * 3;
    const int64_t from = random_below(state, file->count);
    const int64_t stretch = 1 + (random_below(state, LONGEST_STRETCH) >> random_below(state, 5));
    int64_t resume = least(at + 1, file->count);
    buffer changed = {0};
    append(&changed, file->bytes, at);
    switch (random_below(state, 8)) {
    case 0:
        resume = file->count;
        break;
    case 1:
        resume = least(at + stretch, file->count);
        break;
    case 2:
        append(&changed, file->bytes + from, least(stretch, file->count - from));
        break;
    case 3:
        print(&changed, "%s",
              ONE_OF(state, "\n", "\r", " ", "\"", ",", ".", "-", "#", "0", "9", "e400", "nan",
                     "\xff", "2147483648", "1099511627776", "99999999999999999999"));
        break;
    default:
        print(&changed, "%c", (at < resume ? file->bytes[at] : 0) ^ 1 << random_below(state, 8));
    }
    append(&changed, file->bytes + resume, file->count - resume);
    free(file->bytes);
    *file = changed;
}

/* From a copy of just this size, so that the sanitizer sees a read past its end. */
static bool read_copy(const format *kind, const buffer *file, bool sound) {
    const size_t size = (size_t)file->count;
    char *bytes = memcpy(allocate(size), file->bytes, size);
    const bool taken = kind->read(&(lwi_input){kind->name, bytes, size, false}, sound);
    free(bytes);
    return taken;
}

static void run(const format *kind) {
    uint64_t state = 0;
    int refused = 0;
    for (int round = 0; round < kind->quick_rounds; round += DAMAGED_COPIES) {
        buffer sound = {0};
        kind->write(&state, &sound);
        CHECK(read_copy(kind, &sound, true));
        for (int copy = 0; copy < DAMAGED_COPIES; copy++) {
            buffer file = {0};
            append(&file, sound.bytes, sound.count);
            do {
                damage(&state, &file);
            } while (random_below(&state, 3) == 0);
            refused += !read_copy(kind, &file, false);
            free(file.bytes);
        }
        free(sound.bytes);
    }
    printf("%s: refused %d of %d damaged files\n", kind->name, refused, kind->quick_rounds);
    CHECK(fflush(stdout) == 0 && refused > 0);
}

static void write_seeds(const format *kind, const char *folder) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, kind->name);
    (void)mkdir(path, ACCESSPERMS);
    uint64_t state = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        buffer file = {0};
        kind->write(&state, &file);
        (void)snprintf(path, sizeof path, "%s/%s/%d", folder, kind->name, seed);
        lwi_output output;
        CHECK(lwi_open_output(path, &output) == LW_OK);
        CHECK(lwi_close_output(&output, lwi_write(&output, file.bytes, (size_t)file.count)) ==
              LW_OK);
        free(file.bytes);
    }
}

int main(int count, char **arguments) {
    for (const format *const *kind = formats; *kind != NULL; kind++) {
        if (count > 1) {
            write_seeds(*kind, arguments[1]);
        } else {
            run(*kind);
        }
    }
    return 0;
}
