#pragma once

namespace midad {

/// Installs the midad_host table, which plugins and every Value use. Call it before creating a Value.
void start_host();

}  // namespace midad
