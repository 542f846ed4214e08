from django.urls import path

from dashboard import views

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.healthz),
    path("sign-in/<token>", views.sign_in, name="sign-in"),
]
