/* The DTW's recurrence in LWI_REAL. stages.h includes it once for each type. */

/* Row k is from k + 1 steps ago, and its shift brings it to the new row's origin. */
typedef struct LWI_TYPED(lwi_dtw_past) {
    const LWI_REAL *rows[LWI_DTW_REACH];
    LWI_REAL shifts[LWI_DTW_REACH];
} LWI_TYPED(lwi_dtw_past);

LWI_STAGE LWI_TYPED(lwi_dtw_past) LWI_TYPED(lwi_recall)(const lwi_dtw_job *job) {
    LWI_TYPED(lwi_dtw_past) past;
    LWI_REAL shift = 0;
    for (int k = 0; k < LWI_DTW_REACH; k++) {
        past.rows[k] = (const LWI_REAL *)job->state + lwi_dtw_row(job, k + 1);
        const LWI_REAL least = past.rows[k][job->length];
        shift += least < INFINITY ? least : 0;
        past.shifts[k] = shift;
    }
    return past;
}

/* `reach` is the lesser of the column and LWI_DTW_REACH. */
LWI_STAGE LWI_REAL LWI_TYPED(lwi_dtw_cell)(const LWI_TYPED(lwi_dtw_past) * past, int64_t column,
                                           int reach, LWI_REAL cost) {
    if (reach == 0) {
        return INFINITY;
    }
    LWI_REAL best = past->rows[0][column - 1];
    for (int k = 2; k <= reach; k++) {
        best = past->rows[0][column - k] < best ? past->rows[0][column - k] : best;
    }
    best = best - past->shifts[0] + cost;
    for (int k = 1; k < LWI_DTW_REACH; k++) {
        const LWI_REAL slow =
            past->rows[k][column - 1] - past->shifts[k] + (LWI_REAL)(k + 1) * cost;
        best = slow < best ? slow : best;
    }
    return best;
}

#undef LWI_REAL
#undef LWI_TYPED
