// The daemon as a container's first process, to which Linux hands every orphan.
#pragma once

namespace hetd::daemon {

// Does nothing in any other process. Otherwise it forks, and returns in the child. The parent
// passes signals on, reaps orphans, and exits as the child does.
void LeaveReaperIfProcessOne();

}  // namespace hetd::daemon
