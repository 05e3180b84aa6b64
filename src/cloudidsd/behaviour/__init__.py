"""What each of our hosts usually does, and what it does now.

records, exchanges -> NoteTaker -> notes -> Examiner -> HabitDetector -> signs -> incidents
                      (a kernel)                +-> Habits, if no detector finds a sign
"""
