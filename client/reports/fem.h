// The parts of a finite-element report.
#pragma once

#include "client/reports/report.h"
#include "hetd/fem/model.h"

namespace hetd::reports {

void AddMesh(const fem::Model& model, const fem::Result& result, Report& report);
// Each has all but how the iteration went.
void AddScalarSolution(const fem::Model& model, const fem::Result& result, Report& report);
void AddElasticSolution(const fem::Model& model, const fem::Result& result, Report& report);

}  // namespace hetd::reports
