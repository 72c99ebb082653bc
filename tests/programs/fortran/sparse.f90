! Touches a few pages of a 4 GiB array, and prints the KiB that this PE and the job's shared
! memory files occupy.
program sparse
  implicit none
  include 'shmem.fh'
  integer(8), parameter :: WORDS = 2_8**29
  integer(8) :: huge_array(WORDS)
  common /big/ huge_array

  call shmem_init()
  call shmem_put8(huge_array(WORDS), 7_8, 1, 1 - shmem_my_pe())
  call shmem_barrier_all()
  if (huge_array(WORDS) /= 7 .or. huge_array(WORDS / 2) /= 0) error stop 'the put went astray'
  call execute_command_line("awk '/VmHWM/ { print $2 }' /proc/$PPID/status; &
    &launcher=$(awk '/PPid/ { print $2 }' /proc/$PPID/status); &
    &find /proc/$launcher/fd -lname '/memfd:*' -exec stat -L -c %b {} + | &
    &awk '{ blocks += $1 } END { print int(blocks / 2) }'")
  call shmem_finalize()
end program
