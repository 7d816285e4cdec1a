/* A search that several lanes share, so that it takes fewer steps than a bisection. */
#ifndef LWI_TEAM_SEARCH_CUH
#define LWI_TEAM_SEARCH_CUH

#include "cuda/launch.cuh"

/* The first place from `low` up to `high` that does not pass, if those that do come first. It is in
 * that range anyway. A team is a power of two of lanes with one search, and the whole warp calls.
 */
template <typename Passes>
LWI_DEVICE int64_t lwi_search_by_team(int64_t low, int64_t high, int team, Passes passes) {
    const int member = lwi_lane() & (team - 1);
    const unsigned members = LWI_ALL_LANES >> (LWI_WARP - team) << (lwi_lane() - member);
    const int shift = __ffs(team) - 1 + (team == 1 ? 1 : 0);
    while (__any_sync(LWI_ALL_LANES, low < high)) {
        const int64_t stride = ((high - low) >> shift) + 1;
        const int64_t probe = low + (member + 1) * stride - 1;
        const bool passed = probe < high && passes(probe);
        low += __popc(__ballot_sync(LWI_ALL_LANES, passed) & members) * stride;
        high = lwi_min(high, low + stride - 1);
    }
    return low;
}

#endif
