/* The score follower. Link with -llanewise_follow, which holds all of lanewise too. */
#ifndef LANEWISE_FOLLOW_H
#define LANEWISE_FOLLOW_H

#include "lanewise.h"
#include "lanewise/follow/accompanist.h"
#include "lanewise/follow/follower.h"
#include "lanewise/follow/score.h"
#include "lanewise/follow/stages.h"

#endif
