/* Building, for tree_typed.h. A split finds the key at its position by selection, and then parts
 * every column stably, so that copies of a point stay in order of number. NaN pads the last leaf,
 * and always goes right. */

LWI_INLINE REAL *TYPED(slot_in)(const builder *build, int column, int64_t slot) {
    return (REAL *)build->columns + (column * build->pitch + slot - build->first_slot);
}

LWI_INLINE bool TYPED(is_hole)(const REAL *point, int dimensions) {
    bool finite = true;
    for (int i = 0; i < dimensions; i++) {
        finite &= isfinite(point[i]) != 0;
    }
    return !finite;
}

LWI_INLINE bool TYPED(is_left_out)(const builder *build, int64_t number) {
    if (build->count == build->given) {
        return false;
    }
    const int dimensions = build->tree->metric.dimensions;
    return TYPED(is_hole)((const REAL *)build->points + number * dimensions, dimensions);
}

static void TYPED(count_chunk)(void *shared, int64_t chunk, int worker) {
    (void)worker;
    const builder *build = shared;
    const int dimensions = build->tree->metric.dimensions;
    const int64_t first = chunk * build->chunk;
    const int64_t count = lwi_min(build->chunk, build->given - first);
    const REAL *points = (const REAL *)build->points + first * dimensions;
    WORDS holes = {0};
    int64_t clean = 0;
    for (; clean + LANES <= count * dimensions; clean += LANES) {
        holes |= (REALS)lwi_load(points + clean) * 0 != 0;
    }
    int64_t kept = lwi_mask_bits((lwi_vector)holes, SIZE) == 0 ? clean / dimensions : 0;
    for (int64_t i = kept; i < count; i++) {
        kept += !TYPED(is_hole)(points + i * dimensions, dimensions);
    }
    build->chunk_starts[chunk] = kept;
}

/* Writes the keys for sorting the points, which put the holes last. */
static void TYPED(key_chunk)(void *shared, int64_t chunk, int worker) {
    (void)worker;
    const builder *build = shared;
    const int dimensions = build->tree->metric.dimensions;
    REAL *keys = build->keys;
    const int64_t end = lwi_min((chunk + 1) * build->chunk, build->given);
    for (int64_t number = chunk * build->chunk; number < end; number++) {
        const REAL *point = (const REAL *)build->points + number * dimensions;
        keys[number] = TYPED(is_left_out)(build, number) ? NAN : point[build->sorted_dimension];
    }
}

LWI_INLINE void TYPED(load_point)(const builder *build, int dimensions, int64_t number,
                                  int64_t slot) {
    const REAL *point = (const REAL *)build->points + number * dimensions;
    for (int i = 0; i < dimensions; i++) {
        *TYPED(slot_in)(build, i, slot) = point[i];
    }
    TYPED(set_word)(TYPED(slot_in)(build, dimensions, slot), (WORD)number);
}

static void TYPED(pad_columns)(const builder *build) {
    const int dimensions = build->tree->metric.dimensions;
    for (int64_t slot = build->count; slot < build->tree->leaf_count * LWI_LEAF; slot++) {
        for (int i = 0; i < dimensions; i++) {
            *TYPED(slot_in)(build, i, slot) = NAN;
        }
        TYPED(set_word)(TYPED(slot_in)(build, dimensions, slot), LWI_NO_POINT);
    }
}

static void TYPED(load_chunk)(void *shared, int64_t chunk, int worker) {
    (void)worker;
    const builder build = *(const builder *)shared;
    const int dimensions = build.tree->metric.dimensions;
    const int64_t first = chunk * build.chunk;
    const int64_t end = lwi_min(first + build.chunk, build.given);
    int64_t slot = build.order != NULL ? first : build.chunk_starts[chunk];
    for (int64_t place = first; place < end; place++) {
        const int64_t number = build.order != NULL ? build.order[place] : place;
        if (!TYPED(is_left_out)(&build, number)) {
            TYPED(load_point)(&build, dimensions, number, slot++);
        }
    }
}

/* The least of `lows` and the greatest of `highs`, leaving out NaN. It reads a vector at every
 * multiple of `step` below `count`. */
LWI_INLINE void TYPED(find_extent)(const REAL *lows, const REAL *highs, int64_t count, int64_t step,
                                   REAL *low, REAL *high) {
    lwi_vector least = TYPED(splat)(INFINITY);
    lwi_vector greatest = TYPED(splat)(-INFINITY);
    for (int64_t i = 0; i < count; i += step) {
        least = lwi_lesser(lwi_load(lows + i), least, TYPE);
        greatest = lwi_greater(lwi_load(highs + i), greatest, TYPE);
    }
    *low = ((REALS)lwi_splat_least(least, TYPE))[0];
    *high = -((REALS)lwi_splat_least((lwi_vector)(-(REALS)greatest), TYPE))[0];
}

static int TYPED(widest_dimension)(const builder *build, int64_t begin, int64_t size) {
    const int64_t step = lwi_divide_up(size, tuning.sampled_vectors * FAN) * LANES;
    int widest = 0;
    double greatest = 0;
    for (int i = 0; i < build->tree->metric.dimensions; i++) {
        const REAL *values = TYPED(slot_in)(build, i, begin);
        REAL low = 0;
        REAL high = 0;
        TYPED(find_extent)(values, values, size, step, &low, &high);
        const double spread = ((double)high - low) * build->scales[i];
        widest = spread > greatest ? i : widest;
        greatest = spread > greatest ? spread : greatest;
    }
    return widest;
}

/* Among `count` points: the first, or those whose `numbers` are given. */
static int TYPED(widest_in_sample)(const builder *build, const void *numbers, int64_t count) {
    const int dimensions = build->tree->metric.dimensions;
    REAL lows[LW_KNN_MAX_TREE_DIMENSIONS];
    REAL highs[LW_KNN_MAX_TREE_DIMENSIONS];
    for (int i = 0; i < dimensions; i++) {
        lows[i] = INFINITY;
        highs[i] = -INFINITY;
    }
    for (uint32_t drawn = 0; drawn < tuning.sampled_points; drawn++) {
        const int64_t place = lwi_scattered(drawn, (uint32_t)count);
        const int64_t number =
            numbers != NULL ? TYPED(word_at)((const REAL *)numbers + place) : place;
        const REAL *point = (const REAL *)build->points + number * dimensions;
        for (int i = 0; i < dimensions; i++) {
            const REAL value = point[i] + point[i] * 0; /* NaN unless it is finite */
            lows[i] = value < lows[i] ? value : lows[i];
            highs[i] = value > highs[i] ? value : highs[i];
        }
    }
    int widest = 0;
    double greatest = 0;
    for (int i = 0; i < dimensions; i++) {
        const double spread = ((double)highs[i] - lows[i]) * build->scales[i];
        widest = spread > greatest ? i : widest;
        greatest = spread > greatest ? spread : greatest;
    }
    return widest;
}

LWI_INLINE void TYPED(draw_values)(const REAL *values, int64_t count, uint64_t *seed, int wanted,
                                   REAL *drawn) {
    for (int i = 0; i < wanted; i++) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        drawn[i] = values[(*seed >> 32) * (uint64_t)count >> 32];
    }
}

/* A value a little past a rank, on the side of the middle, so that the rank's side is short. */
static REAL TYPED(aim_pivot)(const REAL *values, int64_t count, int64_t rank, uint64_t *seed) {
    enum { DRAWN = 64, MARGIN = 3 };
    REAL drawn[DRAWN];
    TYPED(draw_values)(values, count, seed, DRAWN, drawn);
    const int64_t place = rank * DRAWN / count;
    const WORD aim = (WORD)(place + lwi_max(-MARGIN, lwi_min(MARGIN, DRAWN / 2 - place)));
    lwi_vector pivot = TYPED(splat)(INFINITY);
    for (int first = 0; first < DRAWN; first += LANES) {
        const REALS some = (REALS)lwi_load(drawn + first);
        WORDS within = {0};
        for (int other = 0; other < DRAWN; other++) {
            within -= drawn[other] <= some;
        }
        pivot = lwi_lesser(lwi_select((lwi_vector)(within > aim), (lwi_vector)some, pivot), pivot,
                           TYPE);
    }
    return ((REALS)lwi_splat_least(pivot, TYPE))[0];
}

LWI_INLINE REAL TYPED(draw_pivot)(const REAL *values, int64_t count, uint64_t *seed) {
    REAL drawn[3];
    TYPED(draw_values)(values, count, seed, 3, drawn);
    const lwi_vector a = TYPED(splat)(drawn[0]);
    const lwi_vector b = TYPED(splat)(drawn[1]);
    const lwi_vector high = lwi_lesser(lwi_greater(a, b, TYPE), TYPED(splat)(drawn[2]), TYPE);
    return ((REALS)lwi_greater(lwi_lesser(a, b, TYPE), high, TYPE))[0];
}

/* Hoare's selection: returns the value of a rank, and leaves in *rank how many of its copies rank
 * lower. It reads and writes whole vectors. */
static REAL TYPED(select)(const REAL *values, int64_t count, int64_t *rank, REAL *lesser,
                          REAL *greater) {
    uint64_t seed = (uint64_t)count;
    while (true) {
        const REAL value = count >= tuning.least_aimed_values
                               ? TYPED(aim_pivot)(values, count, *rank, &seed)
                               : TYPED(draw_pivot)(values, count, &seed);
        const lwi_vector pivot = TYPED(splat)(value);
        int64_t below = 0;
        int64_t above = 0;
        for (int64_t i = 0; i < count; i += LANES) {
            const lwi_vector vector = lwi_load(values + i);
            const uint64_t present = lwi_low_bits(lwi_min(count - i, LANES));
            const uint64_t low = lwi_less_bits(vector, pivot, TYPE) & present;
            const uint64_t high = lwi_less_bits(pivot, vector, TYPE) & present;
            lwi_store_kept(lesser + below, vector, low, SIZE);
            lwi_store_kept(greater + above, vector, high, SIZE);
            below += __builtin_popcountll(low);
            above += __builtin_popcountll(high);
        }
        const bool is_lower = *rank < below;
        if (!is_lower && *rank < count - above) {
            *rank -= below;
            return value;
        }
        *rank -= is_lower ? 0 : count - above;
        values = is_lower ? lesser : greater;
        count = is_lower ? below : above;
    }
}

/* Marks, a word for each vector, the keys below `value` and the first `copies` that equal it. */
LWI_INLINE void TYPED(mark_left)(const REAL *keys, int64_t size, REAL value, int64_t copies,
                                 REAL *marks) {
    const lwi_vector pivot = TYPED(splat)(value);
    for (int64_t i = 0; i < size / LANES; i++) {
        const lwi_vector vector = lwi_load(keys + i * LANES);
        uint64_t left = lwi_less_bits(vector, pivot, TYPE);
        if (copies > 0) {
            uint64_t equal = lwi_equal_bits(vector, pivot, TYPE);
            while (__builtin_popcountll(equal) > copies) {
                equal ^= (uint64_t)1 << (63 - __builtin_clzll(equal));
            }
            copies -= __builtin_popcountll(equal);
            left |= equal;
        }
        TYPED(set_word)(marks + i, (WORD)left);
    }
}

LWI_INLINE void TYPED(part_column)(REAL *column, int64_t size, const REAL *marks, REAL *spare) {
    int64_t left = 0;
    for (int64_t i = 0; i < size; i += LANES) {
        const lwi_vector vector = lwi_load(column + i);
        const uint64_t bits = (uint64_t)TYPED(word_at)(marks++);
        lwi_store_kept(column + left, vector, bits, SIZE);
        lwi_store_kept(spare + i - left, vector, bits ^ lwi_low_bits(LANES), SIZE);
        left += __builtin_popcountll(bits);
    }
    for (int64_t i = left; i < size; i += LANES) {
        lwi_store(column + i, lwi_load(spare + i - left));
    }
}

/* Moves the `half` lowest of the slots from `begin` before the rest, of which there are up to as
 * many. It may use as many slots of the spare columns, from `spare`. */
static void TYPED(split)(const builder *build, int64_t begin, int64_t half, int64_t spare) {
    const int dimensions = build->tree->metric.dimensions;
    const int64_t count = lwi_min(2 * half, build->count - begin);
    const int64_t size = lwi_round_up(count, LWI_LEAF);
    const int dimension = TYPED(widest_dimension)(build, begin, size);
    const REAL *keys = TYPED(slot_in)(build, dimension, begin);
    REAL *marks = TYPED(slot_in)(build, dimensions + 1, spare);
    REAL *rights = TYPED(slot_in)(build, dimensions + 2, spare);
    int64_t copies = half;
    const REAL value = TYPED(select)(keys, count, &copies, marks, rights);
    *lwi_plane_before(build->tree, (begin + half) / LWI_LEAF) = (lwi_plane){value, dimension};
    TYPED(mark_left)(keys, size, value, copies, marks);
    for (int i = 0; i <= dimensions; i++) {
        TYPED(part_column)(TYPED(slot_in)(build, i, begin), size, marks, rights);
    }
}

/* Gives child number `child` of a level the box around a leaf, or around a node's boxes, which have
 * two columns for each dimension. With a count of 0 it is empty. */
LWI_INLINE void TYPED(set_box)(const lwi_tree *tree, int level, int64_t child, const REAL *columns,
                               int count, int columns_each) {
    const int dimensions = tree->metric.dimensions;
    REAL *box = TYPED(node_at)(tree, dimensions, level, child / FAN) + child % FAN;
    for (int i = 0; i < dimensions; i++, columns += count * columns_each, box += 2 * FAN) {
        const REAL *highs = columns + count * (columns_each - 1);
        TYPED(find_extent)(columns, highs, count, LANES, box, box + FAN);
    }
    lwi_vector least = lwi_splat(LWI_NO_POINT, SIZE);
    for (int i = 0; i < count; i += LANES) {
        least = lwi_lesser(least, lwi_load(columns + i), WORD_TYPE);
    }
    TYPED(set_word)(box, ((WORDS)lwi_splat_least(least, WORD_TYPE))[0]);
}

static void TYPED(make_leaf)(const builder *build, int64_t begin) {
    const int dimensions = build->tree->metric.dimensions;
    REAL *leaf = TYPED(leaf_at)(build->tree, dimensions, begin / LWI_LEAF);
    for (int i = 0; i <= dimensions; i++) {
        memcpy(leaf + i * LWI_LEAF, TYPED(slot_in)(build, i, begin), LWI_LEAF * sizeof(REAL));
    }
    TYPED(set_box)(build->tree, 0, begin / LWI_LEAF, leaf, LWI_LEAF, 1);
}

/* Before each leaf come the splits of the parts that start with it, the largest first. */
static void TYPED(split_task)(void *shared, int64_t task, int worker) {
    (void)worker;
    const builder *build = shared;
    const int64_t first = task * build->task_size;
    const int64_t end = lwi_min(first + build->task_size, build->tree->leaf_count * LWI_LEAF);
    for (int64_t begin = first; begin < end; begin += LWI_LEAF) {
        const int64_t size = begin == first ? build->task_size : begin & -begin;
        for (int64_t half = size / 2; half >= LWI_LEAF; half /= 2) {
            if (begin + half < end) {
                TYPED(split)(build, begin, half, first);
            }
            if (!build->to_leaves) {
                return;
            }
        }
        TYPED(make_leaf)(build, begin);
    }
}

/* Splits a list of points' numbers as `split` does columns, and keeps one side. Two spare lists
 * follow `keys`. */
static lwi_plane TYPED(split_numbers)(const builder *build, REAL *numbers, int64_t count,
                                      int64_t half, bool right, REAL *keys) {
    const int dimensions = build->tree->metric.dimensions;
    const int64_t size = lwi_round_up(count, LWI_LEAF);
    const int dimension = TYPED(widest_in_sample)(build, numbers, count);
    const REAL *coordinates = (const REAL *)build->points + dimension;
    for (int64_t i = 0; i < count; i++) {
        keys[i] = coordinates[(int64_t)TYPED(word_at)(numbers + i) * dimensions];
    }
    for (int64_t i = count; i < size; i++) {
        keys[i] = NAN;
    }
    REAL *marks = keys + build->pitch;
    REAL *rights = marks + build->pitch;
    int64_t copies = half;
    const REAL value = TYPED(select)(keys, count, &copies, marks, rights);
    TYPED(mark_left)(keys, size, value, copies, marks);
    const uint64_t flipped = right ? lwi_low_bits(LANES) : 0;
    REAL *kept = numbers;
    for (int64_t i = 0; i < size; i += LANES) {
        const uint64_t bits = (uint64_t)TYPED(word_at)(marks++) ^ flipped;
        lwi_store_kept(kept, lwi_load(numbers + i), bits, SIZE);
        kept += __builtin_popcountll(bits);
    }
    return (lwi_plane){value, dimension};
}

LWI_INLINE void TYPED(list_points)(const builder *build, REAL *numbers) {
    if (build->count == build->given) {
        for (int64_t first = 0; first < build->count; first += LANES) {
            lwi_store(numbers + first, (lwi_vector)((WORDS)lwi_lane_numbers(SIZE) + (WORD)first));
        }
        return;
    }
    for (int64_t number = 0; number < build->given; number++) {
        TYPED(set_word)(numbers, (WORD)number);
        numbers += !TYPED(is_left_out)(build, number);
    }
}

/* Builds a part from the given points alone. Every task repeats the splits above its part, on
 * numbers only, which is quicker than waiting for another core and fetching what it has written.
 * The part's columns then take the place of the keys, which are in this core's cache. */
static void TYPED(build_part)(void *shared, int64_t task, int worker) {
    builder build = *(const builder *)shared;
    const int64_t first = task * build.task_size;
    REAL *numbers = (REAL *)build.columns + worker * build.worker_pitch;
    REAL *keys = numbers + build.pitch;
    int64_t count = build.count;
    TYPED(list_points)(&build, numbers);
    for (int64_t half = (int64_t)LWI_LEAF << build.tree->splits >> 1; half >= build.task_size;
         half /= 2) {
        if (count <= half) {
            continue;
        }
        const bool right = (first & half) != 0;
        const lwi_plane plane = TYPED(split_numbers)(&build, numbers, count, half, right, keys);
        if ((first & -first) == half) {
            *lwi_plane_before(build.tree, first / LWI_LEAF) = plane;
        }
        count = right ? count - half : half;
    }
    const int dimensions = build.tree->metric.dimensions;
    build.columns = keys;
    build.pitch = pitch_for(build.task_size);
    build.first_slot = first;
    for (int64_t i = 0; i < count; i++) {
        TYPED(load_point)(&build, dimensions, TYPED(word_at)(numbers + i), first + i);
    }
    if (count < build.task_size) {
        TYPED(pad_columns)(&build);
    }
    TYPED(split_task)(&build, task, worker);
}

static void TYPED(box_nodes)(const lwi_tree *tree) {
    int64_t children = tree->leaf_count;
    for (int level = 0; level < tree->levels; level++) {
        const int64_t nodes = tree->level_starts[level + 1] - tree->level_starts[level];
        for (int64_t child = level == 0 ? children : 0; child < nodes * FAN; child++) {
            const bool exists = child < children;
            const REAL *node = exists
                                   ? TYPED(node_at)(tree, tree->metric.dimensions, level - 1, child)
                                   : tree->nodes;
            TYPED(set_box)(tree, level, child, node, exists ? FAN : 0, 2);
        }
        children = nodes;
    }
}
