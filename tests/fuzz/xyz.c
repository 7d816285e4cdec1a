/* XYZ. Line ends must not matter, and what is read must survive being written and read again. */
#include "io/xyz.h"
#include "formats.h"

static void write_frames(uint64_t *state, buffer *file) {
    int atom = 0;
    do {
        const int count = 1 + (int)random_below(state, 6);
        const bool listed = random_below(state, 2);
        print(file, "%d\n%s %s %s\n", count,
              ONE_OF(state, "", "a title", "Lattice=\"9 0 0 0 9 0 0 0 9.5\"", "note='a \\' b'",
                     "Lattice=[[9,0,0],[0,9,0],[0,0,9]]"),
              listed ? "Properties=species:S:1:id:I:1:pos:R:3" : "",
              ONE_OF(state, "", "pbc=\"T F T\"", "energy={-1.5}"));
        for (const int end = atom + count; atom < end; atom++) {
            print(file, "Si %s%d.0\t%d %de0%s\n", listed ? "7 " : "", sound_value(atom, 0),
                  sound_value(atom, 1), sound_value(atom, 2), ONE_OF(state, "", "", " 0.5"));
        }
        print(file, "%s", ONE_OF(state, "", "", "\n", "VEC1 9 0 0\nVEC2 0 9 0\n"));
    } while (random_below(state, 2));
}

static buffer written_again(const lwi_xyz *xyz) {
    buffer text = {0};
    for (int64_t frame = 0; frame < xyz->frames; frame++) {
        print(&text, "%d\nLattice=\"", (int)(xyz->offsets[frame + 1] - xyz->offsets[frame]));
        for (int i = 0; i < 9; i++) {
            print(&text, "%.17g ", xyz->cells[9 * frame + i]);
        }
        const uint8_t *periodic = xyz->periodic + 3 * frame;
        print(&text, "\" pbc=\"%d %d %d\"\n", periodic[0], periodic[1], periodic[2]);
        for (int64_t atom = xyz->offsets[frame]; atom < xyz->offsets[frame + 1]; atom++) {
            const double *position = xyz->positions + 3 * atom;
            print(&text, "X %.17g %.17g %.17g\n", position[0], position[1], position[2]);
        }
    }
    return text;
}

/* Frees the text. `wanted` is NULL if it must be refused. */
static void check_same(buffer text, const lwi_xyz *wanted) {
    const lwi_input input = input_of("copy", &text);
    lwi_xyz got;
    CHECK(accepted(lwi_read_xyz(&input, NULL, &got)) == (wanted != NULL));
    if (wanted != NULL) {
        const size_t frames = (size_t)got.frames;
        CHECK(got.frames == wanted->frames);
        CHECK(memcmp(got.offsets, wanted->offsets, (frames + 1) * sizeof *got.offsets) == 0);
        CHECK(memcmp(got.periodic, wanted->periodic, 3 * frames) == 0);
        for (size_t i = 0; i < 9 * frames; i++) {
            CHECK(got.cells[i] == wanted->cells[i]);
        }
        for (int64_t i = 0; i < 3 * got.offsets[frames]; i++) {
            CHECK(got.positions[i] == wanted->positions[i]);
        }
    }
    lwi_free_xyz(&got);
    free(text.bytes);
}

static bool read_frames(const lwi_input *file, bool sound) {
    lwi_xyz xyz;
    const bool taken = accepted(lwi_read_xyz(file, NULL, &xyz));
    const buffer saved = saved_on_windows(file);
    if (saved.count > 0) {
        check_same(saved, taken ? &xyz : NULL);
    }
    if (taken) {
        check_same(written_again(&xyz), &xyz);
    }
    if (taken && sound) {
        check_sound_values(&(lwi_ndarray){
            LW_F64, .rank = 2, .extents = {xyz.offsets[xyz.frames], 3}, .data = xyz.positions});
    }
    lwi_free_xyz(&xyz);
    return taken;
}

const format xyz_format = {"xyz", write_frames, read_frames, 6000};
