/* lw_list_rank and lw_list_order. */
#include "lanewise/listrank.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    int64_t head;
    size_t item_size;
    array *next;
    array *values;
    array *output;
} parameters;

static void swap(int64_t *order, int64_t i, int64_t j) {
    const int64_t kept = order[i];
    order[i] = order[j];
    order[j] = kept;
}

/* Nodes lie forwards or backwards in memory, shuffled within some reach. */
static int64_t *draw_order(trial *t) {
    parameters *p = t->parameters;
    int64_t *order = allocate((size_t)t->count * sizeof *order);
    const bool backwards = draw_flag(t, "backwards", 2);
    const int64_t reach = one_in(t, 2) ? t->count : one_in(t, 2) ? 1 : draw_size(t, t->count + 1);
    p->head = one_in(t, 3) ? (t->count - 1) * backwards : draw_below(t, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        order[i] = backwards ? t->count - 1 - i : i;
        swap(order, i, i - random_below(&t->data, least(reach, i + 1)));
    }
    for (int64_t i = 0; i < t->count; i++) {
        if (order[i] == p->head) {
            swap(order, 0, i);
        }
    }
    note(t, " count=%" PRId64 " reach=%" PRId64 " head=%" PRId64, t->count, reach, p->head);
    return order;
}

/* Any other link breaks the list: it ends early, skips nodes, makes a cycle or is out of range.
 * Swapping two links leaves every node with one predecessor, and some in a cycle of their own. */
static void spoil(trial *t, const int64_t *order) {
    const array *next = ((parameters *)t->parameters)->next;
    const int64_t place = random_place(t, t->count);
    const int64_t node = order[place];
    const int64_t other = order[random_place(t, t->count)];
    const int64_t right = place + 1 < t->count ? order[place + 1] : -1;
    const int64_t wide = width_of(next->type) == 64 ? ((int64_t)1 << 32) + right : INT32_MIN;
    const int64_t links[] = {-1, -2, t->count, wide, node, other, order[0]};
    int64_t link = links[draw_below(t, COUNT_OF(links))];
    if (one_in(t, 4) && other != node) {
        link = (int64_t)load_bits(next->type, next->values, other);
        store_bits(next->type, next->values, other, (uint64_t)right);
    }
    store_bits(next->type, next->values, node, (uint64_t)(link != right ? link : node));
    t->bad_array = "next";
    note(t, " next[%" PRId64 "]=%" PRId64, node, link);
}

static void draw_list(trial *t) {
    parameters *p = t->parameters;
    p->next = add_input(t, "next", draw_index_type(t), t->count);
    int64_t *order = draw_order(t);
    for (int64_t i = 0; i < t->count; i++) {
        store_bits(p->next->type, p->next->values, order[i], i + 1 < t->count ? order[i + 1] : -1);
    }
    if (unusually(t, 3) && t->count > 0) {
        spoil(t, order);
    }
    free(order);
}

static void draw_rank(trial *t) {
    parameters *p = t->parameters;
    draw_list(t);
    p->output = add_output(t, "ranks", p->next->type, t->count);
}

static void draw_values(trial *t) {
    parameters *p = t->parameters;
    draw_list(t);
    p->item_size = (size_t)draw_size(t, 12);
    p->values = add_input(t, "values", LW_U8, t->count * (int64_t)p->item_size);
    draw_bytes(t, p->values);
    p->output = add_output(t, "output", LW_U8, t->count * (int64_t)p->item_size);
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    if (p->values == NULL) {
        return lw_list_rank(context, p->next->type, p->next->memory, t->count, p->head,
                            p->output->memory);
    }
    return lw_list_order(context, p->item_size, p->values->memory, p->next->type, p->next->memory,
                         t->count, p->head, p->output->memory);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    int64_t node = p->head;
    for (int64_t rank = excused(t) ? t->count : 0; rank < t->count; rank++) {
        if (p->values == NULL) {
            store_bits(p->next->type, p->output->values, node, rank);
        } else {
            memcpy((char *)p->output->values + rank * p->item_size,
                   (const char *)p->values->values + node * p->item_size, p->item_size);
        }
        node = load(p->next->type, p->next->values, node).i;
    }
}

const operation list_rank = {"list_rank", sizeof(parameters), draw_rank, call, oracle, 1};
const operation list_order = {"list_order", sizeof(parameters), draw_values, call, oracle, 1};

static void known_answers(const session *on) {
    lw_context *context = on->context;
    char letters[7] = "";
    REQUIRE_OK(
        lw_list_order(context, 1, "facdbe", LW_I32, (int32_t[]){-1, 4, 3, 5, 2, 0}, 6, 1, letters));
    assert_string_equal(letters, "abcdef");
    int32_t ranks[3];
    const int32_t cycle[] = {1, 2, 1};
    REQUIRE_FAILURE(LW_ERROR_DATA, "cycle", lw_list_rank(context, LW_I32, cycle, 3, 0, ranks));
    REQUIRE_FAILURE(LW_ERROR_DATA, "link of node 1",
                    lw_list_rank(context, LW_I32, cycle, 2, 0, ranks));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "head", lw_list_rank(context, LW_I32, cycle, 3, 3, ranks));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "index_type",
                    lw_list_rank(context, LW_F32, cycle, 3, 0, ranks));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "count",
                    lw_list_rank(context, LW_I32, cycle, (int64_t)1 << 32, 0, ranks));
}

const test list_tests[] = {{"list_rank.known_answers", known_answers, EACH_BACK_END}, {0}};
