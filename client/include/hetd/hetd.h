// The whole of the hetd SDK.
#pragma once

#include "hetd/buffer.h"
#include "hetd/dense.h"
#include "hetd/geometry.h"
#include "hetd/graph.h"
#include "hetd/job.h"
#include "hetd/kernel.h"
#include "hetd/lattice.h"
#include "hetd/library.h"
#include "hetd/loop.h"
#include "hetd/node.h"
#include "hetd/parallel.h"
#include "hetd/run.h"
#include "hetd/solve.h"
#include "hetd/task.h"
#include "hetd/tile.h"
#include "hetd/view.h"
